"""Every logit of a real model against the live oracles. Needs torch and MLX; run it by hand:

PYTHONPATH=tools pytest -s tests/oracle
"""

import json
import shutil
from pathlib import Path

import measure_tiny_agent
import numpy as np
import pytest
import torch
from checkpoints import WEIGHTS, editing_json, saker_logits
from huggingface_hub import snapshot_download
from make_family_fixtures import write_model
from make_fixtures import shape
from make_hybrid_fixtures import delta_shape, text_settings, write_published_form
from mlx_lm.convert import convert
from oracles import mlx_logits, tiny_agent_logits, transformers_logits
from safetensors.torch import load_file, save_file
from support import FIXTURES, SMALL_MODEL

TOKENS = json.loads((FIXTURES / "smollm2-135m-sample" / "tokens.json").read_text())
MLX_TOKEN_COUNT = 32  # MLX's quantized products are slow on a CPU


@pytest.fixture
def original():
    return Path(snapshot_download(SMALL_MODEL, allow_patterns=["*.json", WEIGHTS]))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("SAKER_CACHE", str(tmp_path / "cache"))
    yield tmp_path
    shutil.rmtree(tmp_path)  # pytest would keep hundreds of megabytes


def compare(label, model, oracle, tokens, scratch):
    (scratch / "tokens.json").write_text(json.dumps(tokens))
    actual = saker_logits(model, scratch / "tokens.json", "--exact")
    error = np.abs(actual - oracle(model, tokens)).max()
    print(f"\n{label}: largest error {error:.1e} over {len(tokens)} tokens")
    assert error < 1e-3


def test_as_llama(original, scratch):
    compare("llama", original, transformers_logits, TOKENS, scratch)


def test_as_qwen2(original, scratch):
    tensors = load_file(original / WEIGHTS)
    for name, weight in list(tensors.items()):
        if name.endswith(("q_proj.weight", "k_proj.weight", "v_proj.weight")):
            tensors[name.replace(".weight", ".bias")] = torch.zeros(len(weight), dtype=weight.dtype)
    save_file(tensors, scratch / WEIGHTS, metadata={"format": "pt"})
    shutil.copyfile(original / "config.json", scratch / "config.json")
    with editing_json(scratch / "config.json") as config:
        config |= {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]}
    compare("qwen2", scratch, transformers_logits, TOKENS, scratch)


def test_as_mistral(original, scratch):
    (scratch / WEIGHTS).symlink_to(original / WEIGHTS)
    shutil.copyfile(original / "config.json", scratch / "config.json")
    with editing_json(scratch / "config.json") as config:
        config |= {"model_type": "mistral", "architectures": None, "sliding_window": 100}
    compare("mistral", scratch, transformers_logits, TOKENS, scratch)


def test_the_layers_of_gemma_3_270m(scratch):
    """Random weights and a smaller vocabulary. The rest is left to the family's defaults."""
    torch.manual_seed(0)
    sizes = shape(640, 2048, 4, 1, num_hidden_layers=18, sliding_window=512, vocab_size=4096)
    write_model("gemma3_text", sizes, scratch)
    (scratch / "config.json").write_text(json.dumps(sizes | {"model_type": "gemma3_text"}))
    compare("gemma3", scratch, transformers_logits, torch.randint(4096, (600,)).tolist(), scratch)


def test_the_layers_of_qwen3_5_800m(scratch):
    """Random weights, a third of the layers and a smaller vocabulary."""
    torch.manual_seed(0)
    sizes = shape(1024, 3584, 8, 2, head_dim=256) | delta_shape(16, 128, 16, 128)
    text = text_settings("LLLF" * 2, **sizes, vocab_size=4096, rms_norm_eps=1e-6)
    text["rope_parameters"] |= {"rope_theta": 1e7, "mrope_section": [11, 11, 10]}
    write_published_form(scratch, text, tied=True, dtype=torch.bfloat16)
    compare("qwen3_5", scratch, transformers_logits, torch.randint(4096, (256,)).tolist(), scratch)


def test_the_shape_of_moth(scratch):
    torch.manual_seed(0)
    measure_tiny_agent.make(scratch)
    compare(
        "tiny-agent", scratch, tiny_agent_logits, torch.randint(32768, (256,)).tolist(), scratch
    )


NOISY = pytest.mark.xfail(reason="at 2 bits this model magnifies f32 rounding, MLX's own too")


@pytest.mark.parametrize("bits", [pytest.param(2, marks=NOISY), 3, 4, 5, 6, 8])
def test_as_mlx(original, scratch, bits):
    convert(str(original), str(scratch / "mlx"), quantize=True, q_bits=bits)
    compare(f"MLX, {bits} bits", scratch / "mlx", mlx_logits, TOKENS[:MLX_TOKEN_COUNT], scratch)
