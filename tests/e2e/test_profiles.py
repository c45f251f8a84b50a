"""`saker fit decisions`, and deciding with what it wrote."""

import json
import math
import random

import pytest
from checkpoints import editing_json, editing_tensors
from profiles import LETTERS, SCHEMA, Project, as_lines, make_rows, probabilities
from support import FIXTURES, saker, saker_error, saker_json
from tiny import TEMPLATE, make_tiny_model

QUICK = "--baseline", 0


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("profiles") / "tiny")


@pytest.fixture
def project(tmp_path, model):
    return Project(tmp_path, model)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, model):
    project = Project(tmp_path_factory.mktemp("fitted"), model)
    project.report = project.fit(make_rows(500, wrong=0.3), "--baseline", 40)
    return project


def share(flags):
    flags = list(flags)
    return sum(flags) / len(flags)


@pytest.mark.parametrize("error_rate", [0.1, 0.3])
def test_the_report_and_the_sets_hold_on_new_rows(fitted, error_rate):
    rows = make_rows(800, seed=1, wrong=0.3)
    answers = [row["letters"] for row in fitted.decide(rows, "--error-rate", error_rate)]
    pairs = list(zip(answers, (row["letters"] for row in rows), strict=True))
    accuracy = share(answer["value"] == truth for answer, truth in pairs)
    assert accuracy > 0.7
    assert accuracy == pytest.approx(fitted.report["fields"][0]["after"]["accuracy"], abs=0.05)
    assert accuracy == pytest.approx(share(answer["confidence"] for answer in answers), abs=0.05)
    coverage = share(truth in answer["prediction_set"] for answer, truth in pairs)
    assert coverage == pytest.approx(1 - error_rate, abs=0.05)


def test_the_report_says_how_many_rows_each_figure_covers(fitted):
    report = fitted.report
    assert (report["method"], report["layers"], report["examples"]) == ("heads", [0], 500)
    covered = [report[key]["examples"] for key in ("before", "with_scaling", "with_heads", "after")]
    assert covered == [40, 40, 40, 500]
    assert report["after"]["log_loss"] < report["with_scaling"]["log_loss"]
    assert sum(report["fields"][0]["examples"].values()) == 500


def test_before_is_what_decide_gives_without_a_profile(project):
    rows = make_rows(30)
    before = project.fit(rows, "--baseline", 30)["before"]
    plain = saker("decide", *project.flags, "--input", "-", "--json", stdin=as_lines(rows)).stdout
    gaps, right, loss = [0] * 10, 0, 0
    for line, row in zip(plain.splitlines(), rows, strict=True):
        for name, field in json.loads(line)["field_telemetry"].items():
            is_right = field["value"] == row[name]
            gaps[min(int(field["confidence"] * 10), 9)] += field["confidence"] - is_right
            right += is_right
            loss -= math.log(probabilities(field)[str(row[name]).lower()])
    figures = [before[key] * 60 for key in ("accuracy", "calibration_error", "log_loss")]
    assert figures == pytest.approx([right, sum(map(abs, gaps)), loss], abs=1e-3)


def test_the_baseline_is_bounded(project):
    assert 24 <= project.fit(make_rows(400))["before"]["examples"] < 400


def test_labels_that_mean_nothing_give_no_confidence(project):
    generator = random.Random(0)
    rows = [row | {"letters": generator.choice(list(LETTERS))} for row in make_rows(150)]
    assert project.fit(rows, *QUICK)["fields"][0]["after"]["accuracy"] < 0.45
    assert share(row["letters"]["confidence"] for row in project.decide(rows)) < 0.5


def test_scaling_corrects_a_bias_and_is_tied_to_descriptions(project):
    rows = [row | {"letters": "high" if i % 10 else "low"} for i, row in enumerate(make_rows(60))]
    report = project.fit(rows, "--method", "scaling")
    assert (report["method"], report["layers"], report["with_heads"]) == ("scaling", [], None)
    high = share(probabilities(row["letters"])["high"] for row in project.decide(rows))
    assert high == pytest.approx(0.9, abs=0.05)
    project.schema.write_text(json.dumps(SCHEMA | {"loud": {"type": "boolean"}}))
    assert '"loud" has other descriptions' in saker_error(*project.decide_call("--context", "a"))


@pytest.mark.parametrize("flags", [(), ("--exact",)])
def test_scaling_is_applied_to_the_answers_that_it_was_fitted_to(project, flags):
    rows = make_rows(200)
    project.fit(rows, "--method", "scaling", *flags)
    answers = [probabilities(row["letters"]) for row in project.decide(rows, *flags)]
    for choice in LETTERS:
        labelled = share(row["letters"] == choice for row in rows)
        assert share(answer[choice] for answer in answers) == pytest.approx(labelled, abs=0.03)


def test_missing_labels_and_choices_without_examples(tmp_path, model):
    choices = dict.fromkeys(LETTERS) | {"wxyz_zyxw": "xzywwyzx"}
    schema = SCHEMA | {"letters": {"choices": choices}, "never": {"type": "boolean"}}
    project = Project(tmp_path, model, schema | {"fixed": {"choices": ["one"]}})
    rows = [row | {"never": False, "fixed": "one"} for row in make_rows(90)]
    for row in rows[::3]:
        row["loud"] = None
    report = project.fit([*rows, {"context": "no label at all"}], *QUICK)
    assert [field["after"]["answers"] for field in report["fields"]] == [90, 60, 90, 90]
    assert report["fields"][0]["examples"]["wxyz_zyxw"] == 0
    seen, unseen = project.decide([{"context": "abcabcde!!!"}, {"context": "zyxw wxyz"}])
    assert [field["value"] for field in seen.values()] == ["low", True, False, "one"]
    assert 0.9 < seen["never"]["confidence"] < 1
    assert unseen["letters"]["value"] == "wxyz_zyxw"


def test_an_error_rate_needs_examples_to_back_it(project):
    rows = make_rows(12) + [row | {"letters": None} for row in make_rows(28, seed=1)]
    project.fit(rows, *QUICK)
    (answer,) = project.decide(rows[:1], "--error-rate", 0.05)
    assert answer["letters"]["prediction_set"] == list(LETTERS)
    assert len(answer["loud"]["prediction_set"]) < 2
    call = project.decide_call("--context", "a", "--error-rate", 0.02)
    assert "no error rate below 1 in 41" in saker_error(*call, status=2)


def test_a_spreadsheet_export_and_threads_change_no_byte(project):
    rows = make_rows(40)
    project.fit(rows, *QUICK)
    clean = project.profile.read_bytes()
    lines = [
        f"{'Yes' if r['loud'] else 'FALSE'};{r['context']};{r['letters'].title()} " for r in rows
    ]
    export = "\r\n".join(["Labelled mail;;", "Loud;Body;Letters", *lines, ";;"]).encode("utf-16")
    saker(*project.fit_call(*QUICK, "--column", "body", "--threads", 2), stdin=export)
    assert project.profile.read_bytes() == clean


def test_bad_rows_are_named_and_lose_no_others(project):
    rows = make_rows(20)
    rows[2]["letters"] = rows[7]["letters"] = "lowest"
    rows[4]["context"] = "a" * 600
    result = saker(*project.fit_call(*QUICK, "--json"), stdin=as_lines(rows) + "{broken\n")
    assert 'line 3: "lowest" is not a choice of "letters"' in result.stderr
    assert result.stderr.count("lowest") == result.stderr.count("no label in 2 rows") == 1
    assert "line 5: skipped: the text is too long" in result.stderr
    assert "line 21: skipped" in result.stderr
    report = json.loads(result.stdout)
    assert (report["examples"], report["skipped_rows"], report["unknown_labels"]) == (19, 2, 2)


def test_the_summary_has_figures_a_plot_and_rare_choices(project):
    rows = [row for row in make_rows(45) if row["letters"] != "high"]
    after = project.fit(rows)["after"]
    lines = saker(*project.fit_call(), stdin=as_lines(rows)).stdout.splitlines()
    figures = [f"{after[key]:.3f}" for key in ("accuracy", "f1", "calibration_error", "log_loss")]
    assert ["after", str(len(rows)), *figures] in [line.split() for line in lines]
    bars = [line.split() for line in lines if "|" in line and not line.startswith("Reliability")]
    assert bars[-1][3].index("|") + 1 == round(after["reliability"][-1]["confidence"] * 40)
    assert lines[-1] == "  letters: high (0)"


@pytest.mark.parametrize(
    ("rows", "flags", "status", "words"),
    [
        (make_rows(9), (), 1, 'field "letters" needs at least 10 labelled rows, and has 9'),
        ([{"context": "a", "letters": "low"}] * 10, (), 1, 'no column or key "loud"'),
        (make_rows(10), ("--out", "no/such/folder"), 1, "no/such/folder: No such file"),
        (make_rows(10), ("--out", "."), 1, "is not a file"),
        (make_rows(10), ("--column", "loud"), 2, '"loud" is a field'),
        (make_rows(1) * 20001, (), 1, "limited to 20000 labelled rows"),
    ],
    ids=range(6),
)
def test_a_fit_that_cannot_work_fails_before_the_model_loads(project, rows, flags, status, words):
    call = project.fit_call("--model", "./absent", *flags)
    assert words in saker_error(*call, stdin=as_lines(rows), status=status)


def test_a_fit_never_replaces_its_input(project):
    assert "also a file to read" in saker_error(
        *project.fit_call("--out", project.schema), status=2
    )


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"letters": SCHEMA["letters"]}, 'it also has the field "loud"'),
        (SCHEMA | {"new": {"type": "boolean"}}, 'it lacks the field "new"'),
        (dict(reversed(SCHEMA.items())), 'the field "letters" where the schema has "loud"'),
        (SCHEMA | {"letters": {"choices": ["low", "high"]}}, "has 3 choices, not 2"),
        (
            SCHEMA | {"letters": {"choices": ["low", "mid", "high"]}},
            '"middle" where the schema has "mid"',
        ),
    ],
)
def test_another_schema_is_refused(fitted, tmp_path, schema, words):
    (tmp_path / "other.json").write_text(json.dumps(schema))
    call = fitted.decide_call("--schema", tmp_path / "other.json", "--context", "a")
    assert words in saker_error(*call)


@pytest.mark.parametrize("flags", [("--bits", 8), ("--exact",)])
def test_a_profile_follows_its_model_to_another_precision(fitted, flags):
    result = saker_json(*fitted.decide_call("--context", "abcdabcd...", *flags))
    assert result["parsed_json"]["letters"]["value"] == "low"
    assert result["has_calibrated_probabilities"]


def test_a_profile_brings_its_schema(fitted):
    call = "decide", *fitted.flags[:4], "--profile", fitted.profile, "--context", "abc"
    given = saker_json(*call, "--schema", fitted.schema)
    assert saker_json(*call)["field_telemetry"] == given["field_telemetry"]


def test_another_model_is_refused(fitted, tmp_path):
    def refusal(model):
        return saker_error(*fitted.decide_call("--context", "a", "--model", model))

    reworded = make_tiny_model(tmp_path / "reworded", template="Let me see. " * 9 + TEMPLATE)
    assert "has its shape, but" in refusal(reworded)
    other = make_tiny_model(tmp_path / "other")
    for shard in other.glob("*.safetensors"):
        with editing_tensors(shard) as tensors:
            if tensor := tensors.get("model.layers.0.mlp.down_proj.weight"):
                tensor["data"] = tensor["data"][2:] + tensor["data"][:2]
    assert "has its shape, but" in refusal(other)
    with editing_json(other / "config.json") as config:
        config["num_hidden_layers"] = 1
    for shard in other.glob("*.safetensors"):
        with editing_tensors(shard) as tensors:
            for name in [name for name in tensors if ".layers.1." in name]:
                del tensors[name]
    with editing_json(other / "model.safetensors.index.json") as index:
        index["weight_map"] = {
            k: v for k, v in index["weight_map"].items() if ".layers.1." not in k
        }
    assert "with 2 layers of width 72, not a llama with 1 of 72" in refusal(other)


@pytest.mark.parametrize("method", ["heads", "scaling"])
def test_profiles_of_version_1_give_the_answers_that_they_gave(project, method):
    """The samples never change: every later release must read them."""
    project.profile = FIXTURES / "profile-v1" / f"{method}.profile"
    expected = json.loads((FIXTURES / "profile-v1" / "answers.json").read_text())[method]
    actual = project.decide(make_rows(3, seed=2), "--exact", "--error-rate", 0.2)
    for row, recorded in zip(actual, expected, strict=True):
        for name, field in row.items():
            assert probabilities(field) == pytest.approx(recorded[name]["probabilities"], abs=1e-3)
            assert field["prediction_set"] == recorded[name]["set"]
