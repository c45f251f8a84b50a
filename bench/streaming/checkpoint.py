"""A GGUF file of random 4-bit weights, whose layers do the work of GLM-5.2's.

The experts have that model's size. The family is qwen3_moe, which both engines read from GGUF, with
an attention as large as GLM-5.2's attention and shared expert together.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from bench.system import replacing

Q4_0 = gguf.GGMLQuantizationType.Q4_0
BLOCK_WEIGHTS, BLOCK_BYTES = gguf.GGML_QUANT_SIZES[Q4_0]
SPARE_BLOCKS = 1 << 16  # so that no two tensors start alike


@dataclass(frozen=True)
class Shape:
    layers: int = 5
    experts: int = 128
    chosen: int = 8
    width: int = 6144
    expert_width: int = 2048
    heads: int = 64
    kv_heads: int = 2
    head_size: int = 256
    vocabulary: int = 32768


def tensor_shapes(shape: Shape) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, size = shape.width, shape.head_size
    yield "token_embd", (shape.vocabulary, width)
    yield "output_norm", (width,)
    yield "output", (shape.vocabulary, width)
    in_a_layer = {
        "attn_norm": (width,),
        "attn_q": (shape.heads * size, width),
        "attn_k": (shape.kv_heads * size, width),
        "attn_v": (shape.kv_heads * size, width),
        "attn_q_norm": (size,),
        "attn_k_norm": (size,),
        "attn_output": (width, shape.heads * size),
        "ffn_norm": (width,),
        "ffn_gate_inp": (shape.experts, width),
        "ffn_gate_exps": (shape.experts, shape.expert_width, width),
        "ffn_up_exps": (shape.experts, shape.expert_width, width),
        "ffn_down_exps": (shape.experts, width, shape.expert_width),
    }
    for layer in range(shape.layers):
        for name, sizes in in_a_layer.items():
            yield f"blk.{layer}.{name}", sizes


def random_blocks(random: np.random.Generator, count: int, scale: float) -> NDArray[np.uint8]:
    """Scales have random signs, since the codes alone have a mean."""
    blocks = random.integers(1 << 16, size=(count, BLOCK_BYTES // 2), dtype=np.uint16)
    blocks[:, 0] = blocks[:, 0] & 0x8000 | np.float16(scale).view(np.uint16)
    return blocks.view(np.uint8)


def make_tensors(shape: Shape) -> Iterator[tuple[str, NDArray[np.uint8] | NDArray[np.float32]]]:
    """The embedding outweighs the layers, so that each token chooses its experts afresh."""
    random = np.random.default_rng(0)
    largest = max(math.prod(sizes) for _, sizes in tensor_shapes(shape)) // BLOCK_WEIGHTS
    pool = random_blocks(random, largest + SPARE_BLOCKS, 0.2 / math.sqrt(shape.width))
    for name, sizes in tensor_shapes(shape):
        count = math.prod(sizes) // BLOCK_WEIGHTS
        if len(sizes) == 1:
            yield name, np.ones(sizes, np.float32)
        elif name.endswith("ffn_gate_inp"):
            yield name, random.normal(0, 1 / math.sqrt(shape.width), sizes).astype(np.float32)
        elif name == "token_embd":
            yield name, random_blocks(random, count, 2).reshape(*sizes[:-1], -1)
        else:
            start = int(random.integers(len(pool) - count))
            yield name, pool[start : start + count].reshape(*sizes[:-1], -1)


def write_checkpoint(shape: Shape, path: Path) -> None:
    with replacing(path) as draft:
        writer = gguf.GGUFWriter(draft, "qwen3moe")
        writer.add_vocab_size(shape.vocabulary)
        writer.add_context_length(4096)
        writer.add_embedding_length(shape.width)
        writer.add_feed_forward_length(shape.chosen * shape.expert_width)
        writer.add_block_count(shape.layers)
        writer.add_head_count(shape.heads)
        writer.add_head_count_kv(shape.kv_heads)
        writer.add_key_length(shape.head_size)
        writer.add_value_length(shape.head_size)
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.chosen)
        writer.add_expert_feed_forward_length(shape.expert_width)
        writer.add_layer_norm_rms_eps(1e-6)
        writer.add_rope_freq_base(1e6)
        writer.add_tokenizer_model("none")
        for name, tensor in make_tensors(shape):
            kind = Q4_0 if tensor.dtype == np.uint8 else None
            writer.add_tensor(f"{name}.weight", tensor, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
