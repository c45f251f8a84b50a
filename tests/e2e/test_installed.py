"""What `cmake --install` puts in place, used from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, saker
from tables import Decide

ANSWERS = r"urgent: (true|false) \(\S+\)\nteam: (billing|technical) \(\S+\)\n"


def output(*command, **variables):
    return subprocess.check_output(command, text=True, env=os.environ | variables)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Decide(tmp_path_factory.mktemp("installed")).model


@pytest.fixture(scope="module")
def libraries(installed):
    return next(installed.rglob("pkgconfig")).parent


def test_an_example_builds_with_pkg_config(libraries, model, tmp_path):
    found = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = output("pkg-config", "--cflags", "--libs", "saker", **found).split()
    source, program = ROOT / "examples" / "decide.c", tmp_path / "decide"
    output("cc", "-o", program, source, *flags, f"-Wl,-rpath,{libraries}")
    assert re.fullmatch(ANSWERS, output(program, model))
    assert f"saker {output('pkg-config', '--modversion', 'saker', **found)}" == (
        saker("--version").stdout
    )


def test_the_examples_build_with_cmake(installed, model, tmp_path):
    output("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={installed}")
    output("cmake", "--build", tmp_path)
    assert re.fullmatch(ANSWERS, output(tmp_path / "example_decide", model))


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF")
def test_the_library_exports_its_headers_and_nothing_else(installed, libraries):
    headers = "".join(path.read_text() for path in installed.glob("include/saker/*.h"))
    declared = set(re.findall(r"^SAKER_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    symbols = output("nm", "--dynamic", "--defined-only", libraries / "libsaker.so.0")
    assert {line.split()[-1] for line in symbols.splitlines()} == declared


def test_the_manual_page_has_every_command_and_flag(installed):
    page = (installed / "share/man/man1/saker.1").read_text()
    sections = re.split(r"^\.SS saker ([a-z ]+) .*\n", page, flags=re.MULTILINE)[1:]
    listed = re.findall(r"^  (?!saker)(\w+(?: \w+)?)  ", saker("--help").stdout, re.MULTILINE)
    assert sections[::2] == listed
    for command, text in zip(sections[::2], sections[1::2], strict=True):
        flags = re.findall(r"^  (--[a-z-]+)", saker(*command.split(), "--help").stdout, re.M)
        assert re.findall(r"^\\fB(--[a-z-]+)", text.replace(r"\-", "-"), re.M) == flags


COMPLETIONS = [
    ("saker ser", ["serve"]),
    ("saker fit dec", ["decisions"]),
    ("saker fit decisions --exam", ["--examples"]),
    ("saker run --sink", ["--sink-tokens"]),
    ("saker run --raw --think o", ["off", "on"]),
    ("saker list --sink", []),
]


@pytest.mark.parametrize(("line", "offered"), COMPLETIONS)
def test_bash_completes(installed, line, offered):
    words = line.split()
    script = f"""
        source {installed}/share/bash-completion/completions/saker
        COMP_WORDS=({line}) COMP_CWORD={len(words) - 1}
        _saker saker {words[-1]} {words[-2]}
        echo "${{COMPREPLY[@]}}"
    """
    assert sorted(output("bash", "-c", script).split()) == offered


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
@pytest.mark.parametrize(("line", "offered"), COMPLETIONS)
def test_fish_completes(installed, line, offered):
    script = f"source {installed}/share/fish/vendor_completions.d/saker.fish; complete -C '{line}'"
    lines = output("fish", "--no-config", "-c", script).splitlines()
    assert sorted(line.split("\t")[0] for line in lines) == offered
