"""Every fuzz target on its seeds and some fixed mutations of them. `make fuzz` goes further."""

import os
import subprocess

import pytest
from support import BUILD

from tests.fuzz.run import TARGETS, prepare, write_seeds

PROGRAM = BUILD / "tests" / "fuzz" / "fuzz"
RUNS = {"safetensors": 150, "gguf": 150, "packed": 150, "state": 100, "schema": 500, "calls": 500}

pytestmark = pytest.mark.skipif(
    BUILD.name != "sanitize" or os.uname().sysname == "Darwin",
    reason="needs the sanitize preset, and the linker's --wrap",
)


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_seeds_break_nothing(target, tmp_path):
    write_seeds(target, seeds := tmp_path / "seeds")
    runs = RUNS.get(target, 2000)
    command = [PROGRAM, *prepare(target, tmp_path), f"-runs={runs}", seeds]
    result = subprocess.run(command, capture_output=True, timeout=600, check=False)
    output = (result.stdout + result.stderr[-5000:]).decode(errors="replace")
    assert result.returncode == 0, f"{tmp_path / 'input'}: {output}"
    assert f"Done {runs + len(os.listdir(seeds))} runs" in output
