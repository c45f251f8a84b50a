#!/usr/bin/env python3
"""Writes tests/fixtures/adapters: random LoRA adapters of other fixtures, as peft and mlx-lm save
them, each with the logits that the same library gives once it has loaded the adapter again."""

import json
import shutil
import tempfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from make_fixtures import FIXTURES, chosen_names, write_expected
from make_hybrid_fixtures import write_gguf_source
from mlx import core as mx
from mlx.utils import tree_flatten
from mlx_lm.tuner.utils import linear_to_lora_layers, load_adapters
from mlx_lm.utils import load_model
from oracles import Logits, load_with_transformers, run_with_transformers
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file

TOKEN_COUNT = 24
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
MLP = ["gate_proj", "up_proj", "down_proj"]


def write_peft(
    base: Path, folder: Path, tokens: list[int], dtype: torch.dtype, **options: Any
) -> Logits:
    config = LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, **options)
    get_peft_model(load_with_transformers(base), config).save_pretrained(str(folder))
    (folder / "README.md").unlink()
    path = folder / "adapter_model.safetensors"
    save_file({name: tensor.to(dtype) for name, tensor in load_file(path).items()}, path)
    settings = json.loads((folder / "adapter_config.json").read_text())
    settings["base_model_name_or_path"] = None
    (folder / "adapter_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    model: Any = PeftModel.from_pretrained(load_with_transformers(base), folder)
    return run_with_transformers(model, tokens)


def write_peft_of_gguf(base: Path, folder: Path, tokens: list[int]) -> Logits:
    """The adapter is made for the checkpoint that the GGUF file was converted from."""
    with tempfile.TemporaryDirectory() as source:
        torch.manual_seed(zlib.crc32(base.name.encode()))
        write_gguf_source(Path(source))
        plain = run_with_transformers(load_with_transformers(Path(source)), tokens)
        stored = np.fromfile(base / "logits.f32", "<f4")[: plain.size]
        assert np.abs(plain.ravel() - stored).max() < 1e-4
        return write_peft(
            Path(source), folder, tokens, torch.bfloat16, r=2, target_modules="all-linear"
        )


def write_mlx(base: Path, folder: Path, tokens: list[int], **options: Any) -> Logits:
    parameters = {"rank": 3, "scale": 2.5, "dropout": 0.0, **options}
    model = load_model(base)[0]
    model.freeze()
    linear_to_lora_layers(model, 1, parameters)
    trained: Any = tree_flatten(model.trainable_parameters())
    tensors = {name: mx.random.normal(values.shape) * 0.1 for name, values in trained}
    folder.mkdir()
    mx.save_safetensors(str(folder / "adapters.safetensors"), tensors)
    settings = {"fine_tune_type": "lora", "num_layers": 1, "lora_parameters": parameters}
    (folder / "adapter_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    adapted = load_adapters(load_model(base)[0], str(folder))
    adapted.set_dtype(mx.float32)
    return np.array(adapted(mx.array([tokens]))[0], dtype=np.float32)


# An adapter's name is that of its model, and maybe a word after a dot.
WRITERS: dict[str, Callable[[Path, Path, list[int]], Logits]] = {
    "llama": partial(
        write_peft,
        dtype=torch.bfloat16,
        r=3,
        lora_alpha=5,
        target_modules=[*ATTENTION, *MLP, "lm_head"],
        rank_pattern={"down_proj": 2},
        alpha_pattern={
            r"layers\.[1-9]\d*\.self_attn\.v_proj": 11,
            "^model.layers.0.mlp.up_proj": 1,
        },
    ),
    "llama.rslora": partial(
        write_peft,
        dtype=torch.float32,
        r=18,
        lora_alpha=9,
        use_rslora=True,
        target_modules=["k_proj", "up_proj"],
        layers_to_transform=[0],
    ),
    "gemma3": partial(
        write_peft, dtype=torch.float16, r=1, lora_alpha=2, target_modules="all-linear"
    ),
    "qwen3_5": partial(
        write_peft, dtype=torch.bfloat16, r=1, lora_alpha=1, target_modules="all-linear"
    ),
    "qwen3_5-gguf": write_peft_of_gguf,
    "deepseek_v3": partial(
        write_peft,
        dtype=torch.bfloat16,
        r=1,
        lora_alpha=1,
        target_modules=["q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "o_proj"],
    ),
    "deepseek_v3-mlx": partial(write_mlx, keys=[f"mlp.shared_experts.{name}" for name in MLP]),
    "mlx-4": write_mlx,
    "qwen3_5_moe-mlx": partial(
        write_mlx,
        keys=["mlp.gate", "mlp.shared_expert_gate", *(f"mlp.shared_expert.{name}" for name in MLP)],
    ),
}


def main() -> None:
    (FIXTURES / "adapters").mkdir(exist_ok=True)
    for name in chosen_names(list(WRITERS)):
        torch.manual_seed(zlib.crc32(name.encode()))
        mx.random.seed(zlib.crc32(name.encode()))
        base, folder = FIXTURES / name.split(".")[0], FIXTURES / "adapters" / name
        tokens = json.loads((base / "tokens.json").read_text())[:TOKEN_COUNT]
        shutil.rmtree(folder, ignore_errors=True)
        write_expected(folder, tokens, WRITERS[name](base, folder, tokens))


if __name__ == "__main__":
    main()
