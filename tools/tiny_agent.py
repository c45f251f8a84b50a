"""A PyTorch reference for the tiny-agent architecture of moth-112m, which no package has.

It is a function of a config and of the checkpoint's tensors, so gradients reach those too.
"""

import json
import math
from collections.abc import Iterator, Mapping
from itertools import count, islice
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

Config = Mapping[str, Any]
Tensors = Mapping[str, Tensor]


def table_sizes(config: Config) -> list[int]:
    """The rows of each order's heads: the primes above engram_rows_per_head."""
    numbers = count(config["engram_rows_per_head"] + 1)
    primes = (n for n in numbers if all(n % d for d in range(2, math.isqrt(n) + 1)))
    return list(islice(primes, len(config["engram_orders"]) * config["engram_heads"]))


def shapes(config: Config) -> Iterator[tuple[str, tuple[int, int]]]:
    """The modules, and the shapes of their weights."""
    width, size = config["d_model"], config["head_dim"]
    inner = int(config["ffn_mult"] * width) // 64 * 64
    yield "embed", (config["vocab_size"], width)
    yield "head", (config["vocab_size"], width)
    for layer in range(config["n_layers"]):
        block = f"blocks.{layer}"
        yield f"{block}.attn.w_q", (config["n_heads"] * size, width)
        yield f"{block}.attn.w_o", (width, config["n_heads"] * size)
        for kind in ["local"] if layer % config["kv_group"] else ["local", "global"]:
            yield f"{block}.attn.w_kv_{kind}", (2 * config["n_kv_heads"] * size, width)
        yield f"{block}.mlp.up", (inner, width)
        yield f"{block}.mlp.down", (width, inner)
        if layer in config["engram_layers"]:
            sizes, row = table_sizes(config), config["engram_head_dim"]
            yield f"{block}.engram.table", (sum(sizes), row)
            yield f"{block}.engram.w_k", (width, len(sizes) * row)
            yield f"{block}.engram.w_v", (width, len(sizes) * row)


def random_tensors(config: Config) -> dict[str, Tensor]:
    """Each block has an effect of about the residual's size, and tokens share their classes."""
    tensors = {"cid_map": torch.randint(1, config["vocab_size"] // 2, (config["vocab_size"],))}
    for module, shape in shapes(config):
        deviation = 1 if module.endswith(("embed", "table")) else 1.2 / shape[1] ** 0.5
        tensors[f"{module}.weight"] = torch.randn(shape) * deviation
    return tensors


def save(config: Config, tensors: Tensors, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    rounded = {name: t.bfloat16() if t.is_floating_point() else t for name, t in tensors.items()}
    save_file(rounded, folder / "model.safetensors")


def load(folder: Path) -> tuple[Config, Tensors]:
    stored = load_file(folder / "model.safetensors")
    tensors = {name: t.float() if t.is_floating_point() else t for name, t in stored.items()}
    return json.loads((folder / "config.json").read_text()), tensors


def norm(x: Tensor) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + torch.finfo(torch.float32).eps).rsqrt()


def place(heads: Tensor, config: Config) -> Tensor:
    """Normalizes [..., positions, head size], and turns it as complex numbers."""
    positions, size = heads.shape[-2:]
    frequencies = config["rope_base"] ** -(torch.arange(0, size, 2).double() / size)
    turns = torch.exp(1j * torch.outer(torch.arange(positions), frequencies)).to(torch.complex64)
    first, second = norm(heads).chunk(2, -1)
    turned = torch.complex(first, second) * turns
    return torch.cat([turned.real, turned.imag], -1)


def split_heads(x: Tensor, config: Config) -> Tensor:
    return torch.unflatten(x, -1, (-1, config["head_dim"])).transpose(-2, -3)


def attend(queries: Tensor, shared: Tensor, local: Tensor, config: Config) -> Tensor:
    """`shared` and `local` are [..., positions, keys and then values]."""
    positions = torch.arange(queries.shape[-2])
    age = positions[:, None] - positions
    seen = torch.cat([age >= 0, (age >= 0) & (age < config["swa_window"])], -1)
    pairs = [split_heads(source, config).chunk(2, -3) for source in (shared, local)]
    keys = torch.cat([place(key, config) for key, _ in pairs], -2)
    values = torch.cat([value for _, value in pairs], -2)
    queries = place(split_heads(queries, config), config)
    result = functional.scaled_dot_product_attention(queries, keys, values, seen, enable_gqa=True)
    return result.transpose(-2, -3).flatten(-2)


def table_rows(tokens: Tensor, classes: Tensor, layer: int, config: Config) -> Tensor:
    """[..., positions, orders x heads]."""
    orders, longest = config["engram_orders"], max(config["engram_orders"])
    random = torch.Generator().manual_seed(1000 + layer)
    drawn = torch.randint(
        1, 1 << 30, (len(orders), config["engram_heads"], longest), generator=random
    )
    multipliers = (2 * drawn + 1) * (torch.arange(longest) < torch.tensor(orders)[:, None, None])
    hashes = torch.tensor(0)
    for back, factors in enumerate(multipliers.flatten(0, 1).T):
        earlier = functional.pad(tokens, (back, 0))[..., : tokens.shape[-1]]
        hashes = hashes ^ classes[earlier, None] * factors
    sizes = torch.tensor(table_sizes(config))
    return hashes % sizes + sizes.cumsum(0) - sizes


def recall(x: Tensor, key: Tensor, value: Tensor) -> Tensor:
    score = (norm(x) * norm(key)).sum(-1, keepdim=True) / x.shape[-1] ** 0.5
    return torch.sigmoid(score.sign() * score.abs().clamp(min=1e-6).sqrt()) * value


def logits(config: Config, tensors: Tensors, tokens: Tensor) -> Tensor:
    """From tokens [texts, positions]."""

    def linear(x: Tensor, module: str) -> Tensor:
        return x @ tensors[f"{module}.weight"].T

    x = tensors["embed.weight"][tokens]
    for layer in range(config["n_layers"]):
        block = f"blocks.{layer}"
        if layer in config["engram_layers"]:
            rows = table_rows(tokens, tensors["cid_map"], layer, config)
            found = tensors[f"{block}.engram.table.weight"][rows].flatten(-2)
            key, value = (linear(found, f"{block}.engram.w_{part}") for part in "kv")
            x = x + recall(x, key, value)
        normal = norm(x)
        if layer % config["kv_group"] == 0:
            shared = linear(normal, f"{block}.attn.w_kv_global")
        queries, local = (linear(normal, f"{block}.attn.w_{part}") for part in ("q", "kv_local"))
        x = x + linear(attend(queries, shared, local, config), f"{block}.attn.w_o")
        x = x + linear(linear(norm(x), f"{block}.mlp.up").relu().square(), f"{block}.mlp.down")
    cap: float = config["logit_softcap"]
    return cap * torch.tanh(linear(norm(x), "head") / cap)
