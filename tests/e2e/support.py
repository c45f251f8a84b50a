"""Running the program under test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SAKER_BUILD", ROOT / "build")).resolve()
SAKER = BUILD / "saker"
FIXTURES = ROOT / "tests" / "fixtures"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

LOAD = "bench", "--prompt-tokens", 0, "--gen-tokens", 0  # loads a model, and does no more


def saker(*arguments, stdin="", env=None, status=0):
    """Runs the program and checks its exit status."""
    result = subprocess.run(
        [SAKER, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        timeout=600,
        check=False,
    )
    result.stdout = result.stdout.decode()
    result.stderr = result.stderr.decode(errors="replace")
    assert result.returncode == status, result.stderr
    return result


def saker_json(*arguments, **options):
    return json.loads(saker(*arguments, "--json", **options).stdout)


def saker_error(*arguments, status=1, **options):
    """Returns the one line that a failing call ends with."""
    lines = saker(*arguments, status=status, **options).stderr.splitlines()
    assert [line for line in lines if line.startswith("saker: ")] == lines[-1:] != [], lines
    return lines[-1]


def install_python_package(site):
    """Lays it out as a wheel does, and returns the prefix of the installation inside it."""
    prefix = shutil.copytree(ROOT / "python" / "saker", site / "saker") / "native"
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", prefix], check=True, capture_output=True
    )
    return prefix
