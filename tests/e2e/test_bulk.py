"""`saker decide` as a user calls it: one text, streams of rows, and resuming."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import FIXTURES, SAKER
from tables import SCHEMA, Decide, from_csv, to_csv
from terminal import PATIENCE_SECONDS, Terminal

ROWS = [["id", "context"], *[[i, f"Ticket {i}, on\ntwo lines"] for i in range(20)]]
TEAMS = SCHEMA["team"]["choices"]
STOP = 7  # rows


@pytest.fixture(scope="module")
def decide(tmp_path_factory):
    return Decide(tmp_path_factory.mktemp("bulk"))


@pytest.fixture(scope="module")
def whole(decide):
    return decide.table(to_csv(ROWS)).stdout


@contextmanager
def started(decide, *flags, **options):
    """A run that reads its rows from a pipe which stays open."""
    command = [SAKER, *map(str, (*decide.arguments, "--input", "-", *flags))]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def send(process, rows):
    process.stdin.write(to_csv(rows))
    process.stdin.flush()


def wait_for_rows(out, count):
    checkpoint, deadline = Path(f"{out}.resume"), time.monotonic() + PATIENCE_SECONDS
    while not (checkpoint.exists() and f"\nrows {count}\n" in checkpoint.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def stop_midway(decide, out, how, rows=ROWS):
    with started(decide, "--out", out) as process:
        send(process, rows[: STOP + 1])
        wait_for_rows(out, STOP)
        process.send_signal(how)
        assert process.wait() == -how
        return process.stderr.read()


@pytest.fixture(scope="module")
def killed_run(decide, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    stop_midway(decide, folder / "out.csv", signal.SIGKILL)
    return folder


@pytest.fixture
def out(killed_run, tmp_path):
    """The output of a run that was killed."""
    return shutil.copytree(killed_run, tmp_path / "run") / "out.csv"


def files_beside(out):
    return {path.name: path.read_bytes() for path in out.parent.iterdir()}


def test_one_text_gives_a_line_for_each_field(decide):
    answers = json.loads(decide("--context", "Help", "--json").stdout)["parsed_json"]
    lines = decide("--context", "Help").stdout.splitlines()
    assert [line.split()[:3] for line in lines] == [
        [name, str(answer["value"]).lower(), f"{answer['prob']:.1%}"]
        for name, answer in answers.items()
    ]
    assert len({line.index("%") for line in lines}) == 1


def test_the_text_may_be_piped_or_come_from_a_preset(decide, tmp_path):
    preset = tmp_path / "preset.json"
    content = {"id": "a", "title": "A", "description": "", "context": "Help", "schema": SCHEMA}
    preset.write_text(json.dumps(content), encoding="utf-16")
    expected = decide("--context", "Help").stdout
    assert decide(stdin="Help\r\n").stdout == decide("--schema", preset).stdout == expected
    assert decide("--schema", preset, stdin="Something else").stdout != expected


def test_a_row_gets_the_answers_of_its_text_alone(decide):
    flags = "--temp", 2, "--valid-mass"
    objects = decide.objects(to_csv(ROWS), *flags)
    header, *cells = from_csv(decide.table(to_csv(ROWS), *flags).stdout)
    for index in (0, 5, 19):
        alone = json.loads(decide("--context", ROWS[index + 1][1], "--json", *flags).stdout)
        assert objects[index]["field_telemetry"] == alone["field_telemetry"]
        row, team = dict(zip(header, cells[index], strict=True)), alone["field_telemetry"]["team"]
        assert row["team"] == team["value"]
        assert float(row["team_prob"]) == pytest.approx(team["confidence"], abs=1e-6)
        assert float(row["team_valid_mass"]) == pytest.approx(team["valid_mass"], abs=1e-6)


def labelled(count):
    rows = [
        [f"{'Pay' if i % 3 else 'Bug'} {i}", i % 7 % 2, TEAMS[i % 3 == 0]] for i in range(count)
    ]
    return to_csv([["context", "urgent", "team"], *rows])


def test_a_profile_adds_sets_and_binds_a_resumed_run(decide, tmp_path):
    profile, out = tmp_path / "profile", tmp_path / "run" / "out.csv"
    out.parent.mkdir()
    decide.fit(labelled(40), profile)
    flags = "--profile", profile, "--error-rate", 0.1
    decide.table(to_csv(ROWS), *flags, "--out", out, "--resume")
    header, *cells = from_csv(out.read_text())
    for row, result in zip(cells, decide.objects(to_csv(ROWS), *flags), strict=True):
        for name, answer in result["field_telemetry"].items():
            assert row[header.index(f"{name}_set")] == "|".join(answer["prediction_set"])
            assert row[header.index(f"{name}_unsure")] == json.dumps(answer["unsure"])
    unsure = [row[header.index(f"{name}_unsure")] for row in cells for name in SCHEMA].count("true")
    assert decide.table(to_csv(ROWS), *flags, "--format", "text").stdout.count("unsure:") == unsure
    assert unsure
    decide.fit(labelled(39), profile)
    check_refusal(decide, out, "the profile has changed", *flags, "--resume")


def test_the_naive_baseline_streams_and_takes_rows(decide):
    report = json.loads(decide("--naive", "--context", "Help", "--json").stdout)
    streamed = decide("--naive", "--context", "Help")
    assert streamed.stdout == report["raw_text"] + "\n"
    assert "not valid JSON" in streamed.stderr
    good, bad = decide.objects("id,context\n1,Help\n2,\n", "--naive", status=1)
    assert (good["raw_text"], bad["line"]) == (report["raw_text"], 3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "no text"),
        ("--context a --input b", "either --context or --input"),
        ("--context a --out b", "--out needs --input"),
        ("--context a --temp 0", "--temp takes a number from 0.0001"),
        ("--context a --error-rate 0.1", "needs a --profile"),
        ("--context a --profile p --error-rate 1", "below 1"),
        ("--context a --profile p --temp 2", "calibration"),
        ("--context a --profile p --naive", "--profile does not apply"),
        ("--input - --json --format csv", "--json writes JSON Lines"),
        ("--input - --resume", "--resume needs --out"),
        ("--input - --resume --out /dev/null", "regular file"),
        ("--input - --schema -", "both be standard input"),
    ],
)
def test_wrong_calls(decide, flags, cause):
    assert cause in decide.error(*flags.split(), status=2)


def test_a_bad_schema_is_named_with_its_field(decide, tmp_path):
    schema = tmp_path / "bad.json"
    schema.write_text('{"mood": {"choices": []}}')
    assert re.search("bad.json: .*mood", decide.error("--schema", schema, "--context", "a"))


def test_no_file_that_is_read_is_replaced(decide, tmp_path):
    (tmp_path / "in.csv").write_text(to_csv(ROWS))
    (tmp_path / "link.csv").symlink_to("in.csv")
    for out in (tmp_path / "link.csv", decide.schema):
        assert "to read" in decide.error("--input", tmp_path / "in.csv", "--out", out, status=2)


def test_a_terminal_gets_text_that_cannot_drive_it(decide, tmp_path):
    (tmp_path / "in.csv").write_text("id,context\n1,\x1b[2JHelp\n2,\n")
    with Terminal(*decide.arguments, "--input", tmp_path / "in.csv") as terminal:
        terminal.expect(
            r"line 2:  \[2JHelp\s+urgent .*%.*line 3: .*not decided: 'context' is empty"
        )
        assert terminal.finish() == 1


def test_a_slow_pipe_gets_each_answer_at_once(decide, whole):
    with started(decide) as process:
        send(process, ROWS[:1])
        lines = [process.stdout.readline()]
        for row in ROWS[1:]:
            send(process, [row, []])
            lines += [process.stdout.readline(), process.stdout.readline()]
    assert "".join(lines) == whole


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs /proc")
def test_memory_does_not_grow_with_the_input(decide, tmp_path):
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    env, out, peaks = os.environ | {"ASAN_OPTIONS": sanitizer}, tmp_path / "out.csv", []
    with started(decide, "--out", out, env=env) as process:
        send(process, ROWS[:1])
        for done, count in ((0, 20), (20, 80)):
            send(process, [["x" * 250_000, "a"]] * count)
            wait_for_rows(out, done + count)
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
    assert peaks[1] - peaks[0] < 10_000  # kB, for 20,000 more of input


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resuming_loses_and_repeats_nothing(decide, whole, tmp_path, how):
    out = tmp_path / "out.csv"
    out.write_text("older results")
    notes = stop_midway(decide, out, how)
    assert how == signal.SIGKILL or f"keeps {STOP} rows; the same command with --resume" in notes
    assert out.read_text() == "older results"
    with open(f"{out}.partial", "a") as partial:
        partial.write('7,"half a row' * 1000)
    notes = decide.table(to_csv(ROWS), "--out", out, "--resume").stderr
    assert f"resuming after {STOP} rows" in notes
    assert f"\n{len(ROWS) - 1 - STOP} rows in" in notes
    assert out.read_text() == whole


def test_a_full_disk_keeps_the_rows_so_far(decide, whole, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2,) * 2)

    out = tmp_path / "out.csv"
    with started(decide, "--out", out, preexec_fn=limit) as process:
        assert "out.csv.partial: File too large" in process.communicate(to_csv(ROWS))[1]
    assert "resuming after" in decide.table(to_csv(ROWS), "--out", out, "--resume").stderr
    assert out.read_text() == whole


def test_bad_rows_before_the_stop_still_count(decide, tmp_path):
    rows, out = [ROWS[0], ["0", ""], *ROWS[2:]], tmp_path / "out.csv"
    stop_midway(decide, out, signal.SIGKILL, rows)
    assert "1 of 20 rows" in decide.table(to_csv(rows), "--out", out, "--resume", status=1).stderr


def test_resuming_a_finished_run_does_only_new_rows(decide, whole, tmp_path):
    out = tmp_path / "out.csv"
    for rows, new in ((ROWS[:11], 10), (ROWS[:11], 0), (ROWS, 10)):
        assert f"\n{new} rows in" in decide.table(to_csv(rows), "--out", out, "--resume").stderr
    assert out.read_text() == whole
    out.write_text(whole + "a note\n")
    before = files_beside(out)
    assert "has been changed" in decide.error(
        "--input", "-", "--out", out, "--resume", stdin=to_csv(ROWS)
    )
    assert files_beside(out) == before


def check_refusal(decide, out, cause, *flags, rows=ROWS):
    before = files_beside(out)
    assert cause in decide.error("--input", "-", "--out", out, *flags, stdin=to_csv(rows))
    assert files_beside(out) == before


def test_an_unfinished_run_is_not_overwritten_by_accident(decide, whole, out):
    check_refusal(decide, out, "add --resume to go on")
    Path(f"{out}.partial").unlink()
    decide.table(to_csv(ROWS), "--out", out)
    assert files_beside(out) == {out.name: whole.encode()}
    check_refusal(decide, out, "no run was left unfinished", "--resume")


def test_any_change_is_noticed(decide, out, tmp_path):
    for rows in (ROWS[:STOP], [ROWS[0], *ROWS[2:]], [["key", "context"], *ROWS[1:]]):
        check_refusal(decide, out, "the input has changed", "--resume", rows=rows)
    schema, template = tmp_path / "schema.json", tmp_path / "template.jinja"
    schema.write_text(json.dumps(SCHEMA).replace("today", "now"))
    template.write_text("{% for m in messages %}{{ m.content }}\n{% endfor %}>")
    check_refusal(decide, out, "the schema has changed", "--resume", "--schema", schema)
    for flags in (["--temp", 2], ["--valid-mass"], ["--remove-bias"], ["--json"]):
        check_refusal(decide, out, "the flags", "--resume", *flags)
    for flags in (["--bits", 8], ["--kv-bits", 8], ["--template", template]):
        check_refusal(decide, out, "the model", "--resume", *flags)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        ("partial", "Ticket 3", "Ticket 4", "partial has been changed"),
        ("partial", "\n6,", "", "partial has been changed"),
        ("resume", "rows 7", "rows 6", "resume is damaged"),
        ("resume", "resume 1", "resume 2", "newer Saker"),
    ],
)
def test_damage_is_noticed(decide, out, suffix, old, new, cause):
    path = Path(f"{out}.{suffix}")
    path.write_text(path.read_text().replace(old, new))
    check_refusal(decide, out, cause, "--resume")


def test_what_changes_no_result_may_change(decide, whole, out, tmp_path):
    model, schema = shutil.copytree(decide.model, tmp_path / "moved"), tmp_path / "schema.json"
    schema.write_text(json.dumps(SCHEMA, indent=4))
    content = to_csv(ROWS, delimiter=";").encode("utf-16")
    flags = "--model", model, "--schema", schema, "--threads", 2
    assert "resuming" in decide.table(content, "--out", out, "--resume", *flags).stderr
    assert out.read_text() == whole


def test_two_runs_cannot_share_a_file(decide, tmp_path):
    out = tmp_path / "out.csv"
    with started(decide, "--out", out) as process:
        send(process, ROWS[:2])
        wait_for_rows(out, 1)
        check_refusal(decide, out, "another run", "--resume")


def test_a_failed_start_leaves_no_file(decide, tmp_path):
    check_refusal(decide, tmp_path / "out.csv", "absent", "--model", "./absent")


def test_a_checkpoint_of_version_1_is_still_read(decide, out):
    """The model's hash depends on the platform's arithmetic, so the sample gets this one's."""
    checkpoint = Path(f"{out}.resume")
    model = re.search(r"model \d+", checkpoint.read_text())[0]
    shutil.copytree(FIXTURES / "resume-v1", out.parent, dirs_exist_ok=True)
    check_refusal(decide, out, "the model", "--resume", "--bits", 8)
    text = re.sub(r"model \d+", model, checkpoint.read_text().partition("checksum")[0])
    checksum = 0xCBF29CE484222325
    for byte in text.encode():
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    checkpoint.write_text(f"{text}checksum {checksum}\n")
    assert "resuming after" in decide.table(to_csv(ROWS), "--out", out, "--resume").stderr
    assert [row[0] for row in from_csv(out.read_text())] == [str(row[0]) for row in ROWS]
