"""The scripts that measure the server, briefly and on a tiny model."""

import json
import subprocess
import sys

import pytest
from support import ROOT, SAKER
from tiny import make_tiny_model


@pytest.fixture
def measure(tmp_path):
    def run(script, *flags):
        command = [sys.executable, "-m", f"bench.serving.{script}", "--saker", SAKER, *flags]
        command += ["--log", tmp_path / "log", "--model", make_tiny_model(tmp_path / "tiny")]
        command += ["--threads", 1, "--max-context", 4096]
        done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return run


def test_a_mixed_load_ends_without_a_failure(measure):
    report = measure("soak", "--minutes", 0.03)
    assert (report["crashed"], report["5xx"], report["unanswered"]) == (False, 0, 0)
    assert {"200", "400"} <= report["outcomes"].keys()


def test_the_last_turn_is_measured_before_and_after_a_restart(measure):
    report = measure("speed", "--tokens", 8, "--repeat", 1, "--length", 1000)
    assert report["tokens_per_second"]["ratio"] > 0
    for turn in report["last_turn"], report["last_turn_after_restart"]:
        assert turn["message_tokens"] < turn["prefilled_tokens"] < turn["prompt_tokens"] / 4
