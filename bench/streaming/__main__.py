"""Times a mixture that is several times its memory budget, and prints the figures as JSON.

Both engines run under a cgroup's cap, which needs Linux and the right to make a cgroup. The folder
gets 29 GB of files, which later runs use again.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.engines import parse_batched_bench
from bench.machine import Machine, median_limit
from bench.plan import Job
from bench.streaming.checkpoint import Shape, write_checkpoint
from bench.streaming.disk import best_read_rate, forget, memory_cap
from bench.system import ROOT, BenchError, cpu_name, run, run_json, say

Figures = dict[str, Any]
PROMPT_TOKENS = 512


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.streaming", description=__doc__)
    parser.add_argument("folder", type=Path, help="on the disk to measure")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--llama-cpp", type=Path, help="its bin folder; times that engine instead")
    parser.add_argument("--gibibytes", type=float, default=3, help="the budget and the cap")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--gen-tokens", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3, help="0 only writes the files")
    return parser.parse_args()


def prepare(given: argparse.Namespace) -> tuple[Path, Path]:
    source, packed = given.folder / "mixture.gguf", given.folder / "mixture.saker"
    if not source.exists():
        say(f"writing {source}")
        write_checkpoint(Shape(), source)
    if not packed.exists():
        say(f"packing {packed}")
        run([given.build / "saker", "pack", source, "--out", packed, "--threads", given.threads])
    return source, packed


def time_saker(given: argparse.Namespace, packed: Path, budget: int) -> Figures:
    """A token's limit is the longer of two times, as if reading and computing overlapped wholly:
    that of its misses at the disk's rate, and that of all its weights at the memory's."""
    flags = ["--model", packed, "--memory", budget, "--threads", given.threads, "--json"]
    work = ["--prompt-tokens", PROMPT_TOKENS, "--gen-tokens", given.gen_tokens, "--warm-up", 1]
    machine = Machine(given.build / "bench" / "limits", given.threads, 512)
    bandwidth = median_limit([machine.measure()], "read") or 1
    info = run_json([given.build / "saker", "info", *flags])
    token_bytes = info["shape"]["active_parameters"] * info["bits_per_weight"] / 8

    forget(packed)
    disk_before = best_read_rate(packed, 1)
    with memory_cap(budget) as capped, tempfile.TemporaryDirectory() as cache:
        command = [*capped, given.build / "saker", "bench", *flags, *work, "--repeat", 1]
        result = run_json(command, {"SAKER_CACHE": cache})
    disk = statistics.mean([disk_before, best_read_rate(packed, 1)])

    prefill, decode = result["experts"]["prefill"], result["experts"]["decode"]
    limit = 1 / max(decode["bytes_per_token"] / disk, token_bytes / bandwidth)
    return {
        "prefill_tps": result["prefill_tps"],
        "decode_tps": result["decode_tps"],
        "decode_limit_tps": limit,
        "share_of_limit": result["decode_tps"] / limit,
        "disk_bytes_per_second": disk,
        "memory_bytes_per_second": bandwidth,
        "peak_rss_bytes": result["peak_rss_bytes"],
        "expert_cache_bytes": result["experts"]["cache_bytes"],
        **{f"prefill_{key}": prefill[key] for key in ("steps", "misses", "stall_seconds")},
        **{key: decode[key] for key in ("hit_rate", "bytes_per_token")},
        "stall_seconds_per_token": decode["stall_seconds"] / decode["tokens"],
        **{key: info["speed"][key] for key in ("expected_prefill_tps", "expected_decode_tps")},
    }


def time_llama_cpp(given: argparse.Namespace, source: Path, budget: int) -> Figures:
    """Repacking would copy every expert into memory, so it is off."""
    forget(source)
    job = Job("prefill", PROMPT_TOKENS, given.gen_tokens)
    flags = ["-m", source, "-t", given.threads, "-tb", given.threads, "-c", 768, "-ub", job.prompt]
    flags += [
        "-npp",
        job.prompt,
        "-ntg",
        job.steps,
        "-npl",
        1,
        "--load-mode",
        "mmap",
        "--no-repack",
    ]
    with memory_cap(budget) as capped:
        result = run([*capped, given.llama_cpp / "llama-batched-bench", *flags])
    rates = parse_batched_bench(result.stdout + result.stderr, job)
    return {"prefill_tps": rates["prefill"], "decode_tps": rates["decode"]}


def main() -> None:
    given = read_arguments()
    source, packed = prepare(given)
    budget = int(given.gibibytes * (1 << 30))
    rounds = []
    for _ in range(given.rounds):
        timer, file = (time_llama_cpp, source) if given.llama_cpp else (time_saker, packed)
        rounds.append(timer(given, file, budget))
        say(json.dumps(rounds[-1]))
    if rounds:
        medians = {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}
        facts = {"cpu": cpu_name(), "file_bytes": packed.stat().st_size, "budget_bytes": budget}
        print(json.dumps(facts | medians, indent=1))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"bench.streaming: {error}")
