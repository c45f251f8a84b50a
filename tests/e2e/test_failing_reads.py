"""Fails the command's nth read of a file, for every n. tests/unit/test_reads.c has the library."""

import itertools
import os
import shutil
import subprocess

import pytest
from support import BUILD
from tables import Decide, to_csv

PROGRAM = BUILD / "tests" / "faults" / "saker_failing_reads"
ROWS = to_csv([["context"], ["a"], ["b"]])

pytestmark = pytest.mark.skipif(os.uname().sysname == "Darwin", reason="needs the linker's --wrap")


@pytest.fixture(scope="module")
def decide(tmp_path_factory):
    return Decide(tmp_path_factory.mktemp("reads"))


def run(folder, arguments, failing=0):
    return subprocess.run(
        [PROGRAM, *map(str, arguments)],
        cwd=folder,
        input="Hello\n",
        text=True,
        capture_output=True,
        env=os.environ | {"SAKER_FAILING_READ": str(failing)},
        timeout=600,
        check=False,
    )


def fail_everywhere(start, arguments, result):
    """Each run gives the usual `result` file, or names the failure and leaves the old one."""

    def look(folder):
        path = folder / result
        return path.is_symlink(), path.stat().st_mode, path.read_bytes()

    def trial(failing):
        folder = shutil.copytree(start, start.with_name(f"trial-{failing}"), symlinks=True)
        return run(folder, arguments, failing), look(folder)

    usual, expected = trial(0)
    assert usual.returncode == 0, usual.stderr
    for failing in itertools.count(1):
        process, found = trial(failing)
        if "failing: " not in process.stderr:
            break
        if process.returncode == 0:
            assert found == expected, (failing, process.stderr)
        else:
            assert process.returncode == 1, (failing, process.stderr)
            assert "Input/output error" in process.stderr.splitlines()[-1], failing
            assert found in (look(start), expected), (failing, process.stderr)
    assert failing > 20


@pytest.fixture
def start(tmp_path):
    (tmp_path / "start").mkdir()
    return tmp_path / "start"


def test_a_table_is_decided_into_a_private_linked_file(decide, start):
    (start / "in.csv").write_text(ROWS)
    (start / "private.csv").touch(0o600)
    (start / "out.csv").symlink_to("private.csv")
    fail_everywhere(start, [*decide.arguments, "--input", "in.csv", "--out", "out.csv"], "out.csv")


def test_a_finished_table_is_resumed(decide, start):
    (start / "in.csv").write_text(ROWS)
    arguments = *decide.arguments, "--input", "in.csv", "--out", "out.csv", "--resume"
    assert run(start, arguments).returncode == 0
    fail_everywhere(start, arguments, "out.csv")


def test_a_chat_is_resumed(decide, start):
    (start / "bans.txt").write_text("a\n")
    arguments = "chat", "--model", decide.model, "--threads", 1, "--max-tokens", 2, "--temp", 0
    arguments += "--ban-file", "bans.txt", "--resume", "chat.json"
    assert run(start, arguments).returncode == 0
    fail_everywhere(start, arguments, "chat.json")
