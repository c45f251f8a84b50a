"""GGUF files that llama.cpp's own tools wrote, against transformers on the weights that `gguf`
dequantizes. Needs torch, and the tools that tools/llama_cpp_tools.py names; run it by hand:

PYTHONPATH=tools pytest -s tests/oracle/test_llama_cpp_files.py
"""

import json
import os
import shutil
from pathlib import Path

import gguf
import llama_cpp_tools
import numpy as np
import pytest
import torch
from checkpoints import WEIGHTS, saker_logits
from huggingface_hub import snapshot_download
from make_family_fixtures import GEMMA3, write_model
from make_fixtures import (
    GGUF_SOURCE,
    REAL_TEXT,
    YARN_ROPE,
    Fixture,
    shape,
    write_gguf_source,
    write_sentencepiece,
)
from oracles import gguf_logits, transformers_logits
from support import SMALL_MODEL, saker_json

if not {"LLAMA_CONVERT", "LLAMA_QUANTIZE"} <= os.environ.keys():
    pytest.skip("LLAMA_CONVERT and LLAMA_QUANTIZE are not set", allow_module_level=True)

KINDS = ["F32", "F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "IQ4_XS"]
KINDS += ["Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K"]
SIZES = shape(256, 512, 4, 2, head_dim=64)
RANDOM_MODELS = {
    "llama": GGUF_SOURCE,
    "qwen2": Fixture("qwen2", "float32", SIZES, YARN_ROPE, tied=True, vocabulary=421),
    "qwen3": Fixture("qwen3", "float32", SIZES | {"head_dim": 128}, vocabulary=421),
}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """Gives a model's folder and its F32 GGUF file, each made once."""
    scratch = tmp_path_factory.mktemp("gguf")

    def make(name):
        folder, file = scratch / name, scratch / f"{name}.gguf"
        if name not in RANDOM_MODELS:
            folder = Path(snapshot_download(SMALL_MODEL, allow_patterns=["*.json", WEIGHTS]))
        elif not folder.exists():
            torch.manual_seed(1)
            write_gguf_source(RANDOM_MODELS[name], folder)
        if not file.exists():
            llama_cpp_tools.convert(folder, file)
        return folder, file

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAKER_CACHE", str(scratch / "cache"))
        yield make
    shutil.rmtree(scratch)  # pytest would keep hundreds of megabytes


def check(label, file, oracle):
    tokens = saker_json("tokenize", "--model", file, stdin=REAL_TEXT)["ids"][:128]
    file.with_suffix(".json").write_text(json.dumps(tokens))
    error = np.abs(saker_logits(file, file.with_suffix(".json"), "--exact") - oracle(tokens)).max()
    print(f"\n{label}: largest error {error:.1e} over {len(tokens)} tokens")
    assert error < 1e-3


@pytest.mark.parametrize("name", RANDOM_MODELS)
def test_as_converted(converted, name):
    """Against the original weights, so that nothing of ours undoes the converter's work."""
    folder, file = converted(name)
    check(name, file, lambda tokens: transformers_logits(folder, tokens))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[("llama", kind) for kind in KINDS],
        ("qwen2", "Q4_K_M"),
        ("qwen3", "Q4_K_M"),
        *[("smollm2", kind) for kind in ("Q4_K_M", "Q8_0")],
    ],
)
def test_as_quantized(converted, name, kind):
    folder, source = converted(name)
    file = source.with_name("quantized.gguf")
    llama_cpp_tools.quantize(source, file, kind)
    found = {tensor.tensor_type.name for tensor in gguf.GGUFReader(file).tensors}
    assert kind.removesuffix("_M") in found
    label = f"{name}, {kind} ({', '.join(sorted(found))})"
    check(label, file, lambda tokens: gguf_logits(file, folder, tokens))


def test_gemma3_as_converted(tmp_path):
    """The converter keeps no list of layers, so these follow the published pattern."""
    torch.manual_seed(1)
    settings = GEMMA3 | {"layer_types": None, "num_hidden_layers": 7, "vocab_size": 421}
    write_model("gemma3_text", settings, tmp_path)
    write_sentencepiece(tmp_path, settings["vocab_size"])
    llama_cpp_tools.convert(tmp_path, tmp_path / "model.gguf")
    check("gemma3", tmp_path / "model.gguf", lambda tokens: transformers_logits(tmp_path, tokens))


def test_a_real_tokenizer_and_template(converted):
    chat = json.dumps({"messages": [{"role": "user", "content": REAL_TEXT}]})
    folder, file = (
        saker_json("tokenize", "--model", model, "--chat", "-", stdin=chat)
        for model in converted("smollm2")
    )
    assert file == folder
