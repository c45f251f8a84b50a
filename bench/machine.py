"""The machine's limits, and the work of a model as measured against them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.plan import Job
from bench.system import run_json

Limits = dict[str, Any]  # as limits.c prints them: bytes or multiply-accumulates a second


@dataclass(frozen=True)
class Machine:
    program: Path
    threads: int
    mebibytes: int

    def measure(self) -> Limits:
        return run_json([self.program, self.threads, self.mebibytes])


def median_limit(samples: Sequence[Limits], name: str) -> float | None:
    """`read` is the better of the two page sizes. None if this CPU has no such measurement."""
    if name == "read":
        return max(median_limit(samples, f"read_{size}_pages") or 0 for size in ("small", "huge"))
    rates = [sample[name] for sample in samples if sample[name]]
    return float(statistics.median(rates)) if rates else None


def matrix_products(info: dict[str, Any]) -> int:
    """Multiply-accumulates in the layers' matrices, for one token. `info` is `saker info`'s."""
    shape = info["shape"]
    if info["family"] == "qwen3_5":  # near enough, with the head tied to the embedding
        return int(shape["parameters"] - shape["vocabulary"] * shape["width"])
    attention = 2 * (shape["heads"] + shape["kv_heads"]) * shape["head_size"]
    return int(shape["layers"] * shape["width"] * (attention + 3 * shape["mlp_width"]))


def attention_products(info: dict[str, Any], prompt: int) -> int:
    """Multiply-accumulates in the causal attention of a whole prompt."""
    shape = info["shape"]
    keys = info["state_bytes_per_token"] // 4  # of all layers that attend, as 16-bit pairs
    return int(keys * shape["heads"] // shape["kv_heads"] * prompt * (prompt + 1))


def bytes_read(info: dict[str, Any], job: Job) -> float:
    """For one token of a decoding step: its share of the weights, and its mean cache."""
    cache = info["state_bytes_per_token"] * (job.prompt + job.steps / 2)
    return float(info["weight_bytes"] / job.sequences + cache)


def guess_seconds(info: dict[str, Any], job: Job, limits: Limits) -> float:
    """A rough length of one process of an ordinary engine, for the first estimate alone."""
    read = median_limit([limits], "read") or 1
    multiply = limits["int8"] or 10 * read
    prompt = job.prompt + job.warm_up_prompt
    products = job.sequences * (prompt + job.steps) * matrix_products(info)
    products += 6 * attention_products(info, job.prompt)
    reads = job.sequences * (job.steps + job.warm_up_steps) * bytes_read(info, job)
    return float(products / (0.35 * multiply) + (reads + 20 * info["weight_bytes"]) / (0.7 * read))
