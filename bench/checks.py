"""The sections that measure Saker alone: quality, and growth with the prompt's length."""

from pathlib import Path
from typing import Any

from bench import machine
from bench.engines import Saker, Source
from bench.models import Model
from bench.plan import Job
from bench.system import say

GROWTH = 10


def quality(model: Model, saker: Saker, text: Path, windows: int) -> dict[str, Any]:
    sources = {"Saker, 4 bits": saker.source(model, "4 bits")}
    sources["Q4_K_M, run by Saker"] = saker.source(model, "Q4_K_M")
    flags = ["--against", model.checkpoint(), "--text", text, "--windows", windows]
    results = {}
    for name, source in sources.items():
        if source:
            say(f"  scoring {windows} windows: {name}")
            results[name] = saker.call("eval", source, *flags, "--threads", model.threads)
    return {"text": text.name, "results": results}


def scaling(model: Model, saker: Saker, box: machine.Machine, prompt: int) -> dict[str, Any]:
    source = Source(model.checkpoint(), 4)
    info = saker.describe(source)
    lengths = []
    for tokens in (prompt, GROWTH * prompt):
        say(f"  prefilling {tokens:,} tokens")
        result = saker.bench(source, Job("prefill", tokens, 0), model.threads)
        lengths.append(
            {
                "tokens": tokens,
                "seconds": tokens / result["depth_tps"],
                "matrix_products": tokens * machine.matrix_products(info),
                "attention_products": machine.attention_products(info, tokens),
                "peak_bytes": result["peak_rss_bytes"],
                "needed_bytes": info["weight_bytes"] + tokens * info["state_bytes_per_token"],
            }
        )
    return {"limits": [box.measure()], "lengths": lengths}
