"""What the benchmark must know of qwen3_5: its tensors, and their form in a GGUF file."""

from collections.abc import Iterator
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from bench.system import BenchError

Config = dict[str, Any]
Shapes = Iterator[tuple[str, tuple[int, ...]]]

FAMILY = "qwen3_5_text"
# llama.cpp's converter joins these pairs, for speed. ik_llama.cpp reads them only apart.
JOINED = {
    "attn_qkv_gate": ("attn_qkv", "attn_gate"),
    "ssm_beta_alpha": ("ssm_beta", "ssm_alpha"),
}


def linear_attention_shapes(config: Config) -> Shapes:
    width, heads = config["hidden_size"], config["linear_num_value_heads"]
    inner = heads * config["linear_value_head_dim"]
    channels = inner + 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"]
    for name, outputs in (("qkv", channels), ("z", inner), ("b", heads), ("a", heads)):
        yield f"linear_attn.in_proj_{name}.weight", (outputs, width)
    yield "linear_attn.conv1d.weight", (channels, 1, config["linear_conv_kernel_dim"])
    yield "linear_attn.A_log", (heads,)
    yield "linear_attn.dt_bias", (heads,)
    yield "linear_attn.norm.weight", (config["linear_value_head_dim"],)
    yield "linear_attn.out_proj.weight", (width, inner)


def full_attention_shapes(config: Config) -> Shapes:
    width, size = config["hidden_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * size, config["num_key_value_heads"] * size
    for name, outputs in (("q", 2 * queries), ("k", keys), ("v", keys)):
        yield f"self_attn.{name}_proj.weight", (outputs, width)
    yield "self_attn.q_norm.weight", (size,)
    yield "self_attn.k_norm.weight", (size,)
    yield "self_attn.o_proj.weight", (width, queries)


def attention_shapes(config: Config, layer: int) -> Shapes:
    is_full = (layer + 1) % config["full_attention_interval"] == 0
    return full_attention_shapes(config) if is_full else linear_attention_shapes(config)


def add_config(writer: gguf.GGUFWriter, config: Config) -> None:
    heads = config["linear_num_value_heads"]
    if heads != config["linear_num_key_heads"]:
        raise BenchError("a GGUF copy needs as many linear key heads as value heads")
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"] // 4)
    writer.add_rope_dimension_sections([11, 11, 10, 0])
    writer.add_full_attention_interval(config["full_attention_interval"])
    writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
    writer.add_ssm_state_size(config["linear_key_head_dim"])
    writer.add_ssm_group_count(heads)
    writer.add_ssm_time_step_rank(heads)
    writer.add_ssm_inner_size(heads * config["linear_value_head_dim"])


def convert_floats(name: str, values: NDArray[np.float32]) -> NDArray[np.float32]:
    """For the tensors that are no matrices."""
    if name.endswith("A_log"):
        return -np.exp(values)
    if name.endswith("conv1d.weight"):
        return values.squeeze(1)
    if name.endswith("norm.weight") and "linear_attn" not in name:
        return values + np.float32(1)
    return values


def join_pairs(tensors: dict[str, NDArray[Any]], layers: int) -> None:
    for layer in range(layers):
        for joined, pair in JOINED.items():
            names = [f"blk.{layer}.{part}.weight" for part in pair]
            if names[0] in tensors:
                parts = [tensors.pop(name) for name in names]
                tensors[f"blk.{layer}.{joined}.weight"] = np.concatenate(parts)
