"""What the commands keep on disk: quantized models, packed files and downloads."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import LOAD, SAKER, saker, saker_error, saker_json
from terminal import Terminal
from tiny import make_tiny_model

REPLY = ("--prompt", "hello", "--max-tokens", "16", "--ignore-eos", "--json")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Empty caches, and no network."""
    monkeypatch.setenv("SAKER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path / "cache"


def make_cached_repo(repo_id):
    repo = Path(os.environ["HF_HUB_CACHE"], "models--" + repo_id.replace("/", "--"))
    commit = "0123456789" * 4
    make_tiny_model(repo / "snapshots" / commit)
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text(commit)
    return repo


def start_run(model, *flags):
    call = [SAKER, "run", "--model", model, "--bits", "4", *REPLY, *flags]
    return subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def quantized_entries():
    return [entry for entry in saker_json("list")["packed"] if "4 bits" in entry["variant"]]


def test_two_processes_quantize_at_once(cache, tmp_path):
    model = make_tiny_model(tmp_path / "tiny")
    processes = [start_run(model, "--threads", threads) for threads in "12"]
    outputs = [process.communicate(timeout=120) for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert json.loads(outputs[0][0])["tokens"] == json.loads(outputs[1][0])["tokens"]
    assert sum("quantizing: 100%" in notes for _, notes in outputs) == 1
    assert len(quantized_entries()) == 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_during_quantizing_leaves_nothing_in_use(small_model, cache, how):
    for _ in range(2):
        with start_run(small_model) as process:
            assert any(re.match(r"(calibrating|quantizing)", line) for line in process.stderr)
            process.send_signal(how)
            notes = process.stderr.read()
        assert process.returncode == -how
        assert quantized_entries() == []
    if how == signal.SIGINT:
        assert notes.endswith("saker: interrupted\n")
        listed = sum(entry["bytes"] for entry in saker_json("list")["packed"])
        assert sum(path.stat().st_size for path in cache.iterdir()) == listed


def test_a_terminal_gets_a_progress_bar(cache, tmp_path):
    with Terminal(*LOAD, "--model", make_tiny_model(tmp_path / "tiny"), "--quantize") as terminal:
        terminal.expect(r"\rquantizing \[#+\] 100%")
        assert terminal.finish() == 0


def test_a_packed_file_runs_alone_and_gives_the_same_output(cache, tmp_path):
    model, packed = make_tiny_model(tmp_path / "tiny"), tmp_path / "tiny.saker"
    expected = json.loads(saker("run", "--model", model, "--bits", 5, *REPLY).stdout)
    result = saker_json("pack", model, "--bits", 5, "--out", packed)
    assert result["bytes"] == packed.stat().st_size
    assert "not a file" in saker_error("pack", model, "--out", tmp_path)
    shutil.rmtree(model)
    shutil.rmtree(cache)
    alone = json.loads(saker("run", "--model", packed, *REPLY).stdout)
    assert (alone["tokens"], alone["text"]) == (expected["tokens"], expected["text"])


def test_only_the_default_model_is_quantized_unasked(cache, monkeypatch):
    monkeypatch.delenv("SAKER_MODEL", raising=False)
    default = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    assert default in saker_error("info")
    make_cached_repo(default)
    calls = [(), (default, "--bits", 4), (default, "--quantize")]
    assert len({saker_json("info", *call)["weight_bytes"] for call in calls}) == 1
    assert not saker_json("info", default)["quantized"]
    assert not saker_json("info", env={"SAKER_MODEL": default})["quantized"]


def test_list_and_rm_of_repos(cache):
    assert saker_json("list") == {"models": [], "packed": []}
    repos = {name: make_cached_repo(name) for name in ("org/tiny", "org/tiny-2")}
    for name in repos:
        assert saker("pull", name, "--quantize").stdout.startswith(str(repos[name]))
    before = saker_json("list")
    assert [repo["id"] for repo in before["models"]] == list(repos)
    assert re.search(r"\d+ kB +packed, 4 bits +org/tiny\n", saker("list").stdout)

    removed = saker_json("rm", "org/tiny")
    after = saker_json("list")
    assert not repos["org/tiny"].exists()
    assert after["packed"] == [entry for entry in before["packed"] if "-2" in entry["model"]]
    sizes = [sum(e["bytes"] for e in each["models"] + each["packed"]) for each in (before, after)]
    assert removed["freed_bytes"] == sizes[0] - sizes[1]
    assert "nothing of it is cached" in saker_error("rm", "org/tiny")

    shutil.rmtree(repos["org/tiny-2"])
    assert not saker_json("rm", "org/tiny-2")["removed_download"]
    assert saker_json("list") == {"models": [], "packed": []}


def test_rm_of_a_folder_deletes_only_its_packed_files(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_tiny_model(tmp_path / "org" / "tiny")
    files = sorted(model.iterdir())
    saker(*LOAD, "--model", "org/tiny", "--quantize")
    assert "nothing of it is cached" in saker_error("rm", "org")
    saker("rm", "org/tiny")
    assert (saker_json("list")["packed"], sorted(model.iterdir())) == ([], files)

    saker(*LOAD, "--model", "org/tiny", "--quantize")
    shutil.rmtree(model)
    assert "no such file or folder" in saker_error("info", "org/tiny")
    saker("rm", "./org/tiny/")
    assert saker_json("list")["packed"] == []
