#!/usr/bin/env python3
"""Writes the fixtures of the families with latent attention, as make_fixtures.py does the others.

tools/make_latent_fixtures.py [NAME...]
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from make_fixtures import VOCABULARY, Settings, convert_to_mlx, edit_json, shape, write_chosen
from make_hybrid_fixtures import Tensors, edit_tensors
from oracles import Logits, mlx_logits, transformers_logits
from transformers import AutoConfig, AutoModelForCausalLM

FP8_BLOCK = 128
FP8_LARGEST = 448


def latent(query_rank: int | None, rank: int, plain: int, rotary: int, value: int) -> Settings:
    return {
        "q_lora_rank": query_rank,
        "kv_lora_rank": rank,
        "qk_nope_head_dim": plain,
        "qk_rope_head_dim": rotary,
        "v_head_dim": value,
    }


def experts(count: int, chosen: int, width: int, groups: tuple[int, int] = (1, 1)) -> Settings:
    return {
        "n_routed_experts": count,
        "num_experts_per_tok": chosen,
        "moe_intermediate_size": width,
        "n_group": groups[0],
        "topk_group": groups[1],
    }


def indexers(letters: str, budget: int, size: int) -> Settings:
    """With few heads, positions would tie at a score of zero."""
    return {
        "num_hidden_layers": len(letters),
        "indexer_types": [{"F": "full", "S": "shared"}[letter] for letter in letters],
        "index_topk": budget,
        "index_n_heads": 14,
        "index_head_dim": size,
    }


COMMON = {
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-3,
    "first_k_dense_replace": 1,
    "moe_layer_freq": 1,
    "scoring_func": "sigmoid",
    "topk_method": "noaux_tc",
    "rope_parameters": {"rope_type": "default", "rope_theta": 3000.0},
}
YARN = {
    "type": "yarn",
    "factor": 8,
    "original_max_position_embeddings": 64,
    "beta_fast": 32,
    "beta_slow": 1,
    "mscale": 0.8,
    "mscale_all_dim": 1.1,
}
GLM = shape(40, 52, 3, 3) | latent(20, 24, 12, 8, 20) | experts(6, 2, 12) | indexers("FSFS", 70, 12)
GLM_FP8 = (
    shape(136, 130, 3, 3) | latent(20, 32, 24, 8, 24) | experts(3, 2, 8) | indexers("FS", 23, 12)
)
# mlx-lm gives every layer an indexer.
GLM_MLX = (
    shape(64, 64, 2, 2) | latent(32, 64, 32, 8, 16) | experts(4, 2, 32) | indexers("FF", 37, 16)
)
DEEPSEEK = (
    shape(44, 36, 4, 4, num_hidden_layers=2, attention_bias=True, n_shared_experts=2)
    | latent(28, 48, 16, 12, 10)
    | experts(9, 3, 12, groups=(3, 2))
)
DEEPSEEK_MLX = (
    shape(64, 32, 2, 2, num_hidden_layers=2)
    | latent(None, 32, 32, 16, 16)
    | experts(4, 2, 32, groups=(2, 1))
)


def randomize(tensors: Tensors) -> Tensors:
    for name, tensor in tensors.items():
        if name.endswith("norm.weight"):
            tensor.uniform_(0.5, 1.5)
        elif name.endswith("bias"):
            tensor.normal_(0, 0.15 if "e_score" in name else 0.3)
        else:
            tensor.normal_(0, 1.2 / tensor.shape[-1] ** 0.5)
    return tensors


def use_published_rope(config: Settings) -> None:
    config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
    config["rope_scaling"] = YARN


def write_floats(family: str, settings: Settings, folder: Path) -> None:
    config = AutoConfig.for_model(family, **COMMON | settings)
    model: Any = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    randomize(model.state_dict())
    model.bfloat16().save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    if family == "deepseek_v3":
        edit_json(folder / "config.json", use_published_rope)


def add_mtp_layer(tensors: Tensors, number: int, like: int) -> Tensors:
    """As the published checkpoints have it, with copies of the embedding and the head."""
    layer, source = f"model.layers.{number}.", f"model.layers.{like}."
    width = len(tensors["model.norm.weight"])
    shapes = {n.removeprefix(source): t.shape for n, t in tensors.items() if n.startswith(source)}
    shapes["eh_proj.weight"] = torch.Size([width, 2 * width])
    for norm in ("enorm", "hnorm", "shared_head.norm"):
        shapes[f"{norm}.weight"] = torch.Size([width])
    added = randomize({name: torch.empty(size) for name, size in shapes.items()})
    added["embed_tokens.weight"] = tensors["model.embed_tokens.weight"].clone()
    added["shared_head.head.weight"] = tensors["lm_head.weight"].clone()
    return tensors | {layer + name: tensor.bfloat16() for name, tensor in added.items()}


def write_with_mtp(
    family: str, settings: Settings, like: int, folder: Path, tokens: list[int]
) -> Logits:
    write_floats(family, settings | {"num_nextn_predict_layers": 1}, folder)
    edit_tensors(folder, partial(add_mtp_layer, number=settings["num_hidden_layers"], like=like))
    return transformers_logits(folder, tokens)


def spread(scales: torch.Tensor, size: torch.Size) -> torch.Tensor:
    blocks = scales.repeat_interleave(FP8_BLOCK, 0).repeat_interleave(FP8_BLOCK, 1)
    return blocks[: size[0], : size[1]]


def to_fp8(tensors: Tensors) -> Tensors:
    """Each block's scale has a random factor, so that a neighbour's would show."""
    for name, tensor in list(tensors.items()):
        stays = name.endswith(("gate.weight", "weights_proj.weight")) or ".layers." not in name
        if tensor.dim() == 2 and not stays:
            blocks = [-(-size // FP8_BLOCK) for size in tensor.shape]
            scales = torch.empty(blocks).uniform_(1, 4) * tensor.abs().max().float() / FP8_LARGEST
            tensors[name] = (tensor / spread(scales, tensor.shape)).to(torch.float8_e4m3fn)
            tensors[f"{name}_scale_inv"] = scales
    return tensors


def from_fp8(tensors: Tensors) -> Tensors:
    for name in [name for name in tensors if f"{name}_scale_inv" in tensors]:
        scales = spread(tensors.pop(f"{name}_scale_inv"), tensors[name].shape)
        tensors[name] = tensors[name].float() * scales
    return tensors


def write_fp8(folder: Path, tokens: list[int]) -> Logits:
    """transformers runs the weights as torch widens them."""
    write_floats("glm_moe_dsa", GLM_FP8, folder)
    edit_tensors(folder, to_fp8)
    with tempfile.TemporaryDirectory() as name:
        widened = Path(shutil.copytree(folder, Path(name) / "widened"))
        edit_tensors(widened, from_fp8)
        logits = transformers_logits(widened, tokens)
    settings = {
        "activation_scheme": "dynamic",
        "fmt": "e4m3",
        "quant_method": "fp8",
        "weight_block_size": [FP8_BLOCK, FP8_BLOCK],
    }
    edit_json(folder / "config.json", lambda config: config.update(quantization_config=settings))
    return logits


def write_mlx(family: str, settings: Settings, folder: Path, tokens: list[int]) -> Logits:
    with tempfile.TemporaryDirectory() as source:
        write_floats(family, settings, Path(source))
        convert_to_mlx(Path(source), folder, "bfloat16", {"q_bits": 4, "q_group_size": 32})
    return mlx_logits(folder, tokens)


if __name__ == "__main__":
    write_chosen(
        {
            "glm_moe_dsa": partial(write_with_mtp, "glm_moe_dsa", GLM, 2),
            "glm_moe_dsa-fp8": write_fp8,
            "glm_moe_dsa-mlx": partial(write_mlx, "glm_moe_dsa", GLM_MLX),
            "deepseek_v3": partial(write_with_mtp, "deepseek_v3", DEEPSEEK, 1),
            "deepseek_v3-mlx": partial(write_mlx, "deepseek_v3", DEEPSEEK_MLX),
        }
    )
