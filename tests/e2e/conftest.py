"""Fixtures that all end-to-end tests share."""

import os
import signal
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from support import SMALL_MODEL


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A background job inherits an ignored SIGINT, and would pass that on to the program."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["SAKER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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
