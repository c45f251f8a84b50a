#!/usr/bin/env python3
"""Writes the fixtures of qwen3_moe, as make_fixtures.py does the others.

tools/make_mixture_fixtures.py [NAME...]
"""

import tempfile
from pathlib import Path
from typing import Any

from make_fixtures import (
    VOCABULARY,
    Settings,
    convert_to_mlx,
    edit_json,
    randomize,
    shape,
    use_old_rope_keys,
    write_chosen,
)
from oracles import Logits, mlx_logits, transformers_logits
from transformers import AutoConfig, AutoModelForCausalLM

COMMON = {"vocab_size": VOCABULARY, "max_position_embeddings": 512, "rms_norm_eps": 1e-3}
FLOATS = (
    COMMON
    | shape(40, 52, 4, 2, head_dim=12, num_hidden_layers=3, mlp_only_layers=[1])
    | {"num_experts": 19, "num_experts_per_tok": 3, "moe_intermediate_size": 20}
)
FOR_MLX = (
    COMMON
    | shape(64, 64, 2, 1, head_dim=32, num_hidden_layers=2, mlp_only_layers=[])
    | {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    | {"norm_topk_prob": True}
)


def write_model(settings: Settings, folder: Path) -> None:
    config = AutoConfig.for_model("qwen3_moe", **settings)
    model: Any = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    randomize(model)
    model.bfloat16().save_pretrained(folder)
    (folder / "generation_config.json").unlink()


def write_floats(folder: Path, tokens: list[int]) -> Logits:
    write_model(FLOATS, folder)
    return transformers_logits(folder, tokens)


def mixed_recipe(path: str, _module: object) -> bool | Settings:
    """An expert's matrices differ in their widths, and so do the layers' experts."""
    bits = {"mlp.gate": 8, "0.mlp.switch_mlp.up_proj": 3, "1.mlp.switch_mlp.down_proj": 6}
    for ending, width in bits.items():
        if path.endswith(ending):
            return {"bits": width, "group_size": 32, "mode": "affine"}
    return True


def use_published_keys(config: Settings) -> None:
    use_old_rope_keys(config)
    config["num_experts"] = config.pop("num_local_experts")


def write_mlx(folder: Path, tokens: list[int]) -> Logits:
    arguments = {"q_bits": 4, "q_group_size": 32, "quant_predicate": mixed_recipe}
    with tempfile.TemporaryDirectory() as source:
        write_model(FOR_MLX, Path(source))
        edit_json(Path(source) / "config.json", use_published_keys)
        convert_to_mlx(Path(source), folder, "bfloat16", arguments)
    return mlx_logits(folder, tokens)


if __name__ == "__main__":
    write_chosen({"qwen3_moe": write_floats, "qwen3_moe-mlx": write_mlx})
