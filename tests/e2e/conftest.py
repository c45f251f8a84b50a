"""Fixtures that all end-to-end tests share."""

import fcntl
import gc
import os
import signal
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from serving import Server
from support import ROOT, SMALL_MODEL, install_python_package
from wire_support import CONTEXT, KEY, make_scripted_model


def pytest_collection_finish():
    """The client libraries' types last the whole run, and each collection would walk them all."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A background job inherits an ignored SIGINT, and would pass that on to the program."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """One for a run's parallel workers, so that they quantize the real model once."""
    folder = tmp_path_factory.getbasetemp()
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    os.environ["SAKER_CACHE"] = str((folder.parent if is_worker else folder) / "packed-models")


@pytest.fixture(scope="session")
def data():
    """The folder of public test data."""
    if not os.environ.get("SAKER_DATA"):
        pytest.skip("SAKER_DATA is not set")
    return Path(os.environ["SAKER_DATA"])


@pytest.fixture(scope="session")
def small_model():
    """The folder of a real model."""
    patterns = ["*config.json", "tokenizer.json", "special_tokens_map.json", "model.safetensors"]
    return Path(snapshot_download(SMALL_MODEL, allow_patterns=patterns))


@pytest.fixture(scope="session")
def small_model_at_4_bits(_private_cache, small_model):
    """The same folder, once the cache has its weights at 4 bits.

    The plain build makes them, since a sanitized one takes a minute. That quantizes tiny models."""
    with open(os.environ["SAKER_CACHE"] + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        call = [ROOT / "build" / "saker", "pull", "--if-missing", SMALL_MODEL, "--bits", "4"]
        subprocess.run(call, check=True, capture_output=True)
    return small_model


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return install_python_package(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def scripted_model(data, tmp_path_factory):
    return make_scripted_model(tmp_path_factory.mktemp("scripted") / "model", data)


@pytest.fixture(scope="session")
def scripted(scripted_model):
    """A server whose replies `wire_support.script` dictates."""
    with Server(scripted_model) as server:
        yield server


@pytest.fixture(scope="session")
def real_with_tools(small_model, data):
    """A server of the real model, whose own template has no tools. It wants KEY."""
    template = data / "chat-templates" / "Qwen-Qwen2.5-7B-Instruct.jinja"
    flags = "--template", template, "--api-key", KEY, "--max-context", CONTEXT, "--threads", 2
    with Server(small_model, *flags) as server:
        yield server
