"""`fit skip`, and the flags of early exit. The reference is in tests/unit/test_skip.c."""

import json
import random
import signal
import subprocess

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import FIXTURES, SAKER, saker, saker_error, saker_json
from tiny import make_tiny_model

OUTSIDE = FIXTURES / "skip" / "gemma3.safetensors"  # fits the width of both; has no metadata
ALWAYS = ["--nci-threshold", -2, "--fidelity-threshold", -2]
REPLY = ["--prompt", "the falcon", "--max-tokens", 24, "--ignore-eos"]
WIDTH = 56


def words(seed, count):
    sentence = "the a falcon dives over hill and river stone wind is was slow swift"
    return " ".join(random.Random(seed).choices(sentence.split(), k=count))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skip")
    make_tiny_model(folder / "hybrid", fixture="qwen3_5")
    (folder / "text.txt").write_text(words(0, 600))
    (folder / "short.txt").write_text(words(0, 100))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return ["--model", folder / "hybrid", "--threads", 1]


@pytest.fixture(scope="module")
def fit(folder, model):
    return ["fit", "skip", *model, "--text", folder / "short.txt"]


@pytest.fixture(scope="module")
def fitted(folder, fit):
    return saker_json(*fit, "--text", folder / "text.txt", "--out", folder / "fitted.safetensors")


def test_a_fit_takes_the_best_span_and_beats_no_predictor(fitted):
    best = min(fitted["trials"], key=lambda trial: trial["kl"])
    assert len(fitted["trials"]) == 3
    assert (fitted["exit_layer"], fitted["skip_to"]) == (best["exit_layer"], best["skip_to"])
    bare = fitted["without_predictor"]
    assert 0 < fitted["kl"] < bare["kl"]
    for measure in "top1_agreement", "nci", "fidelity":
        assert bare[measure] < fitted[measure] <= 1
    assert fitted["inner_units"] > 0


def test_the_file_is_in_the_common_format(fitted):
    inner = 2 * WIDTH + fitted["inner_units"]
    assert {name: tensor.shape for name, tensor in load_file(fitted["path"]).items()} == {
        "net.layers.0.weight": (inner, WIDTH),
        "net.layers.0.bias": (inner,),
        "net.layers.2.weight": (WIDTH, inner),
        "net.layers.2.bias": (WIDTH,),
    }
    metadata = safe_open(fitted["path"], "numpy").metadata()
    assert [int(metadata[key]) for key in ("exit_layer", "skip_to")] == [
        fitted["exit_layer"],
        fitted["skip_to"],
    ]


def test_folding_the_linear_units_keeps_the_function(fitted, model, tmp_path):
    tensors = load_file(fitted["path"])
    for name, axis in ("0.weight", 0), ("0.bias", 0), ("2.weight", 1):
        tensors[f"net.layers.{name}"] = np.flip(tensors[f"net.layers.{name}"], axis).copy()
    save_file(tensors, tmp_path / "flipped", safe_open(fitted["path"], "numpy").metadata())
    lossy = ["run", *model, *REPLY, *ALWAYS, "--exact", "--skip-mode", "lossy", "--skip"]
    folded, flipped = saker_json(*lossy, fitted["path"]), saker_json(*lossy, tmp_path / "flipped")
    assert folded["tokens"] == flipped["tokens"]
    assert folded["fidelity"] == pytest.approx(flipped["fidelity"], abs=1e-5)


def test_a_fit_depends_on_neither_threads_nor_company(fit, tmp_path):
    both = saker(*fit, "--layers", "1,3", "--out", tmp_path / "{}", "--json")
    reports = [json.loads(line) for line in both.stdout.splitlines()]
    assert [report["skipped_layers"] for report in reports] == [1, 3]
    assert "training: 100%" in both.stderr
    assert "warning: this span harms the model" in both.stderr
    assert {"harms", "verified_does_not_pay"} <= {each["kind"] for each in reports[1]["warnings"]}
    span = ["--exit-layer", 0, "--skip-to", 4]
    alone = saker(*fit, *span, "--threads", 2, "--out", tmp_path / "alone")
    assert f"{reports[1]['kl']:.3f}" in alone.stdout
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "3").read_bytes()


def test_one_end_of_the_span_may_be_given(fit, tmp_path):
    report = saker_json(*fit, "--skip-to", 3, "--out", tmp_path / "out")
    assert (report["exit_layer"], report["skip_to"], report["trials"]) == (1, 3, [])


@pytest.mark.parametrize(
    ("flags", "status", "words_"),
    [
        (["--exit-layer", 1, "--skip-to", 2], 2, "one or more between them"),
        (["--exit-layer", 3], 2, "no span to skip"),
        (["--layers", "1,x"], 2, "--layers takes"),
        (["--layers", "1,2"], 2, "needs {}"),
        (["--text", "-"], 1, "at least 256 are needed"),
        (["--held-out", "-"], 1, "held-out text has 5 tokens"),
        (["--out", "/no/such/folder/out"], 1, "/no/such/folder/out"),
    ],
)
def test_a_fit_that_fails_leaves_the_old_file(fit, tmp_path, flags, status, words_):
    (tmp_path / "out").write_text("old")
    call = [*fit, "--out", tmp_path / "out", *flags]
    assert words_ in saker_error(*call, status=status, stdin="brief")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_ends_a_fit(fit, tmp_path):
    (tmp_path / "long.txt").write_text(words(1, 8000))
    call = [SAKER, *map(str, fit), "--text", tmp_path / "long.txt", "--out", tmp_path / "out"]
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("surveying"))
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("saker: interrupted\n")
    assert not (tmp_path / "out").exists()


def test_layers_that_share_keys_are_skipped_together(folder, tmp_path):
    grouped = make_tiny_model(tmp_path / "grouped", fixture="tiny-agent")
    call = ["fit", "skip", "--model", grouped, "--text", folder / "short.txt"]
    call += ["--out", tmp_path / "out"]
    assert "groups of 3" in saker_error(*call, "--exit-layer", 0, "--skip-to", 2, status=2)
    assert "share keys go together" in saker_error(*call, status=2)


def test_run_reports_each_mode(fitted, model):
    plain = saker_json("run", *model, *REPLY)
    assert [plain[key] for key in ("mode", "nci", "saved_layers")] == ["full", None, 0]
    skipping = ["run", *model, *REPLY, "--skip", fitted["path"], *ALWAYS]
    verified = saker_json(*skipping)
    assert (verified["tokens"], verified["mode"]) == (plain["tokens"], "early")
    assert verified["drafted"] > 0
    lossy = saker_json(*skipping, "--skip-mode", "lossy")
    assert (lossy["mode"], lossy["saved_layers"], lossy["nci"]) == ("early", 23, verified["nci"])
    for flag, measure in ("--nci-threshold", "nci"), ("--fidelity-threshold", "fidelity"):
        gated = saker_json(*skipping, "--skip-mode", "lossy", flag, lossy[measure] + 1e-9)
        assert (gated["tokens"], gated["mode"], gated["saved_layers"]) == (
            plain["tokens"],
            "full",
            0,
        )


def test_fidelity_gates_too_unless_nci_alone_is_set(model):
    rough = ["run", *model, *REPLY, "--skip", FIXTURES / "skip" / "qwen3_5-linear.safetensors"]
    usual = saker_json(*rough)
    assert usual["fidelity"] < 0.8
    assert saker_json(*rough, "--nci-threshold", usual["nci"] - 0.01)["mode"] == "early"
    assert usual["nci"] > 0.6
    assert usual["mode"] == "full"


def test_rules_take_a_reply_back_in_both_modes(fitted, model, tmp_path):
    """Bans rewind to the prompt and into the reply, and a schema forces runs of tokens."""
    schema = {"properties": {"name": {"type": "string", "maxLength": 6}}, "required": ["name"]}
    (tmp_path / "schema.json").write_text(json.dumps(schema | {"type": "object"}))
    sampled = ["run", *model, "--prompt", "the falcon", "--max-tokens", 30, "--temp", 1]
    verified = ["--skip", fitted["path"], *ALWAYS]
    lossy = [*verified, "--skip-mode", "lossy"]
    text = saker_json(*sampled, "--ignore-eos", *lossy)["text"]
    bans = ["--ignore-eos", "--ban", text[:3], "--ban", text[12:15]]
    for rules in bans, ["--json-schema", tmp_path / "schema.json"]:
        plain = saker_json(*sampled, *rules)
        assert saker_json(*sampled, *rules, *verified)["tokens"] == plain["tokens"]
        alone = saker_json(*sampled, *rules, *lossy)
        assert alone["saved_layers"] > 0
        assert text[:3] not in alone["text"]
        drafted = saker_json(*sampled, *rules, *lossy, "--mtp", "--ngram", "--ngram-n", 1)
        assert drafted["tokens"] == alone["tokens"]


def test_the_first_format_is_still_read(model):
    reply = saker_json("run", *model, *REPLY, "--skip", FIXTURES / "skip" / "fitted-v1.safetensors")
    assert reply["fidelity"] == pytest.approx(0.8932, abs=1e-3)


def test_chat_computes_a_lossy_reply_again(fitted, model):
    call = ["chat", *model, "--raw", "--max-tokens", 12, "--ignore-eos", "--json", *ALWAYS]
    call += ["--skip", fitted["path"], "--skip-mode", "lossy"]
    first, second = map(json.loads, saker(*call, stdin="one\ntwo\n").stdout.splitlines())
    assert (first["mode"], second["mode"]) == ("early", "early")
    assert second["cached_tokens"] == first["prompt_tokens"]


def test_a_file_without_metadata_needs_the_span(model):
    call = ["run", *model, *REPLY, *ALWAYS, "--skip", OUTSIDE, "--skip-mode", "lossy"]
    assert "--exit-layer" in saker_error(*call, status=2)
    assert "0 to 4" in saker_error(*call, "--exit-layer", 0, "--skip-to", 5, status=2)
    assert saker_json(*call, "--exit-layer", 0, "--skip-to", 4)["saved_layers"] == 3 * 23


@pytest.mark.parametrize(
    ("changes", "metadata", "words_"),
    [
        ({"0.bias": None}, {}, "lacks net.layers.0.bias"),
        ({"4.bias": np.zeros(3, "f4")}, {}, "has 5 tensors"),
        ({"0.weight": np.zeros((24, 60), "f4")}, {}, "width 56 needs [24, 56]"),
        ({"2.bias": np.zeros(55, "f4")}, {}, "shape [56]"),
        ({"2.bias": np.zeros(56, "f8")}, {}, "is F64"),
        ({"2.bias": np.full(56, np.nan, "f4")}, {}, "not finite"),
        ({}, {"skip_to": "two"}, "not a count"),
        ({}, {"skip_to": "48"}, "0 to 4"),
        ({}, {"saker_version": "2"}, "version 2"),
    ],
)
def test_a_bad_file_is_named(model, tmp_path, changes, metadata, words_):
    tensors = load_file(OUTSIDE) | {f"net.layers.{key}": value for key, value in changes.items()}
    kept = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    save_file(kept, tmp_path / "bad", {"exit_layer": "0", "skip_to": "2"} | metadata)
    message = saker_error("run", *model, *REPLY, "--skip", tmp_path / "bad")
    assert words_ in message
    assert str(tmp_path / "bad") in message
