"""Writes bf16 checkpoints: random ones of a given shape, and GGUF copies for the peers."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from bench import hybrid
from bench.hybrid import Config, Shapes
from bench.system import BenchError, read_json, write_json

Bfloats = NDArray[np.uint16]  # numpy has no bf16, so these are its bits

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    hybrid.FAMILY: gguf.MODEL_ARCH.QWEN35,
}
BFLOAT_ONE = 0x3F80
RANDOM_POOL = (1 << 24) + 43  # a prime, so that no two rows begin at the same place


def qwen2_attention_shapes(config: Config, _layer: int) -> Shapes:
    width = config["hidden_size"]
    kv_width = width // config["num_attention_heads"] * config["num_key_value_heads"]
    for name, outputs in (("q", width), ("k", kv_width), ("v", kv_width)):
        yield f"self_attn.{name}_proj.weight", (outputs, width)
        yield f"self_attn.{name}_proj.bias", (outputs,)
    yield "self_attn.o_proj.weight", (width, width)


def tensor_shapes(config: Config) -> Shapes:
    """The tensors of a Qwen2 or Qwen3.5 model whose head is its embedding."""
    is_hybrid = config["model_type"] == hybrid.FAMILY
    attention_shapes = hybrid.attention_shapes if is_hybrid else qwen2_attention_shapes
    width, mlp_width = config["hidden_size"], config["intermediate_size"]
    yield "model.embed_tokens.weight", (config["vocab_size"], width)
    yield "model.norm.weight", (width,)
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        yield f"{layer}.input_layernorm.weight", (width,)
        yield f"{layer}.post_attention_layernorm.weight", (width,)
        for name, shape in attention_shapes(config, index):
            yield f"{layer}.{name}", shape
        yield f"{layer}.mlp.gate_proj.weight", (mlp_width, width)
        yield f"{layer}.mlp.up_proj.weight", (mlp_width, width)
        yield f"{layer}.mlp.down_proj.weight", (width, mlp_width)


def write_random_checkpoint(config: Config, folder: Path) -> None:
    write_random_tensors(config, list(tensor_shapes(config)), folder)


def write_random_tensors(
    config: Config, shapes: list[tuple[str, tuple[int, ...]]], folder: Path
) -> None:
    """Streams a safetensors file, a tensor at a time, from one pool of normal values."""
    header, end = {}, 0
    for name, shape in shapes:
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": (start, end)}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    random = np.random.default_rng(0)
    normal = random.standard_normal(min(RANDOM_POOL, end), np.float32) * np.float32(0.02)
    pool = (normal.view(np.uint32) >> 16).astype(np.uint16)
    write_json(folder / "config.json", config)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, shape in shapes:
            source = np.full(shape, BFLOAT_ONE, np.uint16) if "norm" in name else pool
            for done in range(0, math.prod(shape), source.size):
                count = min(source.size, math.prod(shape) - done)
                start = int(random.integers(source.size - count + 1))
                file.write(source[start : start + count].data)


def read_tensors(folder: Path) -> Iterator[tuple[str, Bfloats]]:
    """Maps the tensors. The safetensors package cannot give bf16 to numpy."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            base = file.tell()
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise BenchError(f"{path}: {name} is {entry['dtype']}; the peers' files need BF16")
            offset = base + entry["data_offsets"][0]
            yield name, np.memmap(path, np.uint16, "r", offset, tuple(entry["shape"]))


def add_config(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    """A tokenizer is taken to be SmolLM2's, the only one that the benchmark meets."""
    tokenizer = read_json(folder / "tokenizer.json")
    if not tokenizer:
        writer.add_tokenizer_model("none")
        return
    ids = tokenizer["model"]["vocab"]
    control = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_halves(matrix: Bfloats, heads: int) -> Bfloats:
    """A Llama in GGUF rotates neighbouring outputs, and not the two halves of a head."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def gguf_tensors(folder: Path, config: Config) -> dict[str, NDArray[Any]]:
    """Matrices stay bf16, and all else becomes f32."""
    family = config["model_type"]
    names = gguf.get_tensor_name_map(ARCHITECTURES[family], config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors: dict[str, NDArray[Any]] = {}
    for name, tensor in read_tensors(folder):
        gguf_name = names.get_name(name.replace("dt_bias", "dt_proj.bias"), (".weight", ".bias"))
        if gguf_name is None:
            raise BenchError(f"{folder}: GGUF has no name for {name}")
        if tensor.ndim != 2:
            values = (tensor.astype(np.uint32) << 16).view(np.float32)
            is_hybrid = family == hybrid.FAMILY
            tensors[gguf_name] = hybrid.convert_floats(name, values) if is_hybrid else values
        elif family == "llama" and (role := name.split(".")[-2]) in heads:
            tensors[gguf_name] = interleave_halves(tensor, heads[role])
        else:
            tensors[gguf_name] = tensor
    return tensors


def write_gguf(folder: Path, path: Path, joined: bool = False) -> None:
    config = read_json(folder / "config.json")
    family = config.get("model_type", "")
    if family not in ARCHITECTURES:
        raise BenchError(f"{folder}: a GGUF copy needs one of {', '.join(ARCHITECTURES)}")
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[ARCHITECTURES[family]])
    add_config(writer, config)
    if family == hybrid.FAMILY:
        hybrid.add_config(writer, config)
    add_tokenizer(writer, folder)
    tensors = gguf_tensors(folder, config)
    if joined:
        hybrid.join_pairs(tensors, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        kind = gguf.GGMLQuantizationType.BF16 if tensor.dtype == np.uint16 else None
        writer.add_tensor(name, tensor, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
