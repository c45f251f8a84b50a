"""Editing copies of the fixtures, and getting logits from them."""

import json
import shutil
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from support import FIXTURES, saker

WEIGHTS = "model.safetensors"


def copy_fixture(name, parent):
    return shutil.copytree(FIXTURES / name, parent / name)


@contextmanager
def editing_json(path):
    contents = json.loads(path.read_text())
    yield contents
    path.write_text(json.dumps(contents))


def read_safetensors(path):
    """Returns the header and the data."""
    raw = path.read_bytes()
    (size,) = struct.unpack_from("<Q", raw)
    return json.loads(raw[8 : 8 + size]), raw[8 + size :]


def write_safetensors(path, header, data, misalignment=0):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + misalignment)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


@contextmanager
def editing_tensors(path):
    """Yields {name: {"dtype", "shape", "data"}}, and writes a well-formed file from it."""
    header, data = read_safetensors(path)
    header.pop("__metadata__", None)
    for entry in header.values():
        entry["data"] = data[slice(*entry.pop("data_offsets"))]
    yield header
    data = b""
    for entry in header.values():
        entry["data_offsets"] = [len(data), len(data) + len(entry["data"])]
        data += entry.pop("data")
    write_safetensors(path, header, data)


def saker_logits(model, tokens_file, *flags):
    """Returns [tokens, vocabulary]."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "logits.f32"
        saker("eval", "--model", model, "--tokens", tokens_file, "--logits-out", out, *flags)
        return np.fromfile(out, "<f4").reshape(len(json.loads(tokens_file.read_text())), -1)
