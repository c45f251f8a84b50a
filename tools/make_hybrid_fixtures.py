#!/usr/bin/env python3
"""Writes the fixtures of qwen3_5 and qwen3_5_moe, as make_fixtures.py does the others.

tools/make_hybrid_fixtures.py [NAME...]
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import llama_cpp_tools
import torch
from make_fixtures import (
    VOCABULARY,
    Settings,
    convert_to_mlx,
    edit_json,
    shape,
    write_chosen,
)
from make_mtp_fixture import Reference
from oracles import Logits, mlx_logits, transformers_logits
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

Tensors = dict[str, torch.Tensor]

VISION = {
    "depth": 1,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_heads": 1,
    "patch_size": 2,
    "num_position_embeddings": 4,
    "out_hidden_size": 8,
}


def delta_shape(key_heads: int, key_size: int, value_heads: int, value_size: int) -> Settings:
    return {
        "linear_num_key_heads": key_heads,
        "linear_key_head_dim": key_size,
        "linear_num_value_heads": value_heads,
        "linear_value_head_dim": value_size,
    }


def text_settings(layers: str, **more: Any) -> Settings:
    """`layers` has an L for each linear layer, and an F for each of full attention."""
    return {
        "vocab_size": VOCABULARY,
        "num_hidden_layers": len(layers),
        "layer_types": [{"L": "linear_attention", "F": "full_attention"}[kind] for kind in layers],
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-3,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 5000.0,
            "partial_rotary_factor": 0.25,
            "mrope_interleaved": True,
            "mrope_section": [2, 1, 1],
        },
        "bos_token_id": 1,
        "eos_token_id": 2,
        **more,
    }


def randomize(tensors: Tensors) -> None:
    """The heads forget over 1 to some hundred tokens, so that old state still shows."""
    for name, tensor in tensors.items():
        if name.endswith("A_log"):
            tensor.copy_(torch.linspace(-6, 0, len(tensor))[torch.randperm(len(tensor))])
        elif name.endswith("linear_attn.norm.weight"):
            tensor.uniform_(0.5, 1.5)
        elif tensor.dim() == 1:
            tensor.uniform_(-0.5, 0.5)
        elif ".experts." in name:
            tensor.normal_(0, 1.2 / tensor.shape[-1] ** 0.5)
        else:
            tensor.normal_(0, 1.2 / tensor[0].numel() ** 0.5)


def mtp_tensors(tensors: Tensors, full_layer: str, width: int) -> Tensors:
    """transformers has no such module. Its layer has the shape of one of full attention."""
    added = {
        name.replace(full_layer, "mtp.layers.0."): torch.empty(tensor.shape)
        for name, tensor in tensors.items()
        if name.startswith(full_layer)
    }
    added["mtp.fc.weight"] = torch.empty(width, 2 * width)
    for norm in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"):
        added[f"mtp.{norm}.weight"] = torch.empty(width)
    randomize(added)
    return added


def edit_tensors(folder: Path, edit: Callable[[Tensors], Tensors]) -> None:
    tensors = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
    save_file(edit(tensors), folder / "model.safetensors", metadata={"format": "pt"})


def write_published_form(folder: Path, text: Settings, tied: bool, dtype: torch.dtype) -> None:
    """With a vision tower and an MTP head, as Qwen's checkpoints have."""
    text = {**text, "tie_word_embeddings": tied, "mtp_num_hidden_layers": 1}
    family = "qwen3_5_moe" if "num_experts" in text else "qwen3_5"
    config = AutoConfig.for_model(
        family, text_config=text, vision_config=VISION, tie_word_embeddings=tied
    )
    model = AutoModelForImageTextToText.from_config(config)  # type: ignore[no-untyped-call]
    randomize(model.state_dict())
    model.to(dtype).save_pretrained(folder)
    full_layer = f"model.language_model.layers.{text['layer_types'].index('full_attention')}."

    def add_mtp(tensors: Tensors) -> Tensors:
        added = mtp_tensors(tensors, full_layer, text["hidden_size"])
        return tensors | {name: tensor.to(dtype) for name, tensor in added.items()}

    edit_tensors(folder, add_mtp)


def write_hugging_face(folder: Path, tokens: list[int]) -> Logits:
    text = text_settings("LLFLF", **shape(56, 76, 4, 2, head_dim=32), **delta_shape(2, 32, 4, 16))
    write_published_form(folder, text, tied=True, dtype=torch.bfloat16)
    return transformers_logits(folder, tokens)


def write_text_only(folder: Path, tokens: list[int]) -> Logits:
    text = text_settings("LFL", **shape(40, 52, 3, 1, head_dim=32), **delta_shape(3, 16, 3, 48))
    config = AutoConfig.for_model("qwen3_5_text", **text, linear_conv_kernel_dim=3)
    model = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    randomize(model.state_dict())
    model.to(torch.float16).save_pretrained(folder)
    return transformers_logits(folder, tokens)


def with_experts(text: Settings, count: int, chosen: int, width: int, shared: int) -> Settings:
    return {key: value for key, value in text.items() if key != "intermediate_size"} | {
        "num_experts": count,
        "num_experts_per_tok": chosen,
        "moe_intermediate_size": width,
        "shared_expert_intermediate_size": shared,
    }


def fuse_experts(tensors: Tensors) -> Tensors:
    """Published checkpoints have both forms, so the MTP head's stay apart."""
    first = ".0.gate_proj.weight"
    for stack in [n.removesuffix(first) for n in tensors if n.endswith(first) and "mtp" not in n]:
        count = sum(name.startswith(stack) for name in tensors) // 3
        gate, up, down = (
            torch.stack([tensors.pop(f"{stack}.{i}.{matrix}_proj.weight") for i in range(count)])
            for matrix in ("gate", "up", "down")
        )
        tensors[f"{stack}.gate_up_proj"] = torch.cat([gate, up], dim=1)
        tensors[f"{stack}.down_proj"] = down
    return tensors


def write_mixture(folder: Path, tokens: list[int]) -> Logits:
    text = text_settings("LFL", **shape(40, 0, 2, 1, head_dim=32), **delta_shape(1, 16, 2, 16))
    write_published_form(folder, with_experts(text, 7, 3, 12, 20), False, torch.bfloat16)
    edit_tensors(folder, fuse_experts)
    return transformers_logits(folder, tokens)


def write_mlx(text: Settings, folder: Path, tokens: list[int]) -> Logits:
    with tempfile.TemporaryDirectory() as source:
        write_published_form(Path(source), text, tied=False, dtype=torch.bfloat16)
        edit_tensors(Path(source), fuse_experts)
        convert_to_mlx(Path(source), folder, "bfloat16", {"q_bits": 4, "q_group_size": 32})
    return mlx_logits(folder, tokens)


def round_to_q8_0(tensors: Tensors) -> Tensors:
    kind = gguf.GGMLQuantizationType.Q8_0
    return {
        name: torch.tensor(gguf.dequantize(gguf.quantize(tensor.numpy(), kind), kind))
        if tensor.dim() == 2 and "visual" not in name
        else tensor
        for name, tensor in tensors.items()
    }


def write_gguf_source(source: Path) -> None:
    """Its weights are exact in Q8_0, so its logits are those of the file."""
    sizes = shape(32, 64, 2, 1, head_dim=32) | delta_shape(2, 32, 4, 32)
    text = text_settings("LFLF", **sizes)
    write_published_form(source, text, tied=True, dtype=torch.float32)
    edit_tensors(source, round_to_q8_0)
    edit_json(source / "config.json", lambda c: c["text_config"].update(full_attention_interval=2))


def write_gguf(folder: Path, tokens: list[int]) -> Logits:
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        source = Path(name)
        write_gguf_source(source)
        llama_cpp_tools.convert(source, folder / "model.gguf", "q8_0", vocabulary=False)
        Reference(source).rows(tokens).detach().numpy().astype("<f4").tofile(folder / "mtp.f32")
        return transformers_logits(source, tokens)


MLX_SIZES = shape(64, 64, 2, 1, head_dim=32) | delta_shape(1, 32, 2, 32)
MLX_MIXTURE = text_settings("LF", **MLX_SIZES, full_attention_interval=2)
WRITERS: dict[str, Callable[[Path, list[int]], Logits]] = {
    "qwen3_5": write_hugging_face,
    "qwen3_5-text": write_text_only,
    "qwen3_5-mlx": partial(write_mlx, text_settings("LLLF", **MLX_SIZES)),
    "qwen3_5-gguf": write_gguf,
    "qwen3_5_moe": write_mixture,
    "qwen3_5_moe-mlx": partial(write_mlx, with_experts(MLX_MIXTURE, 4, 2, 32, 32)),
}


if __name__ == "__main__":
    write_chosen(WRITERS)
