"""The contestants, behind one interface. Each run is a process of its own."""

import abc
import functools
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf

from bench.models import NO_TELEMETRY, Model
from bench.plan import WARM_UP_TOKENS, Job, Kind, Rates, Weights
from bench.system import ROOT, BenchError, run, run_json

SAKER, LLAMA_CPP, IK_LLAMA_CPP, OPENVINO = "Saker", "llama.cpp", "ik_llama.cpp", "OpenVINO"
PEERS = (LLAMA_CPP, IK_LLAMA_CPP, OPENVINO)

# Puts what malloc gives a peer on huge pages: weights that are not mapped, cache and activations.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

# One alternative from each choice. An alternative is some of the engine's flags, and may be none.
Settings = tuple[str, ...]
Choices = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Source:
    """The weights that an engine runs."""

    path: Path
    bits: int | None = None  # to which Saker quantizes them

    def __str__(self) -> str:
        return f"{self.bits} bits" if self.bits else self.path.name


class Engine(abc.ABC):
    name: str
    program: Path

    @abc.abstractmethod
    def version(self) -> str: ...

    @abc.abstractmethod
    def source(self, model: Model, weights: Weights) -> Source | None:
        """Makes the file if need be. Gives None if this engine has no such weights."""

    @abc.abstractmethod
    def weight_bytes(self, source: Source) -> int: ...

    @abc.abstractmethod
    def measure(self, source: Source, job: Job, settings: Settings, threads: int) -> Rates: ...

    def choices(self, kind: Kind) -> Choices:
        """What a trial tries, the likeliest alternative of each choice first."""
        return ()


class Saker(Engine):
    name = SAKER

    def __init__(self, program: Path) -> None:
        self.program = program
        self.described: dict[Source, dict[str, Any]] = {}

    def version(self) -> str:
        version = run([self.program, "--version"]).stdout.split()[-1]
        if (ROOT / ".git").exists():
            version += f" ({run(['git', '-C', ROOT, 'describe', '--always']).stdout.strip()})"
        return version

    def source(self, model: Model, weights: Weights) -> Source | None:
        if weights == "Q4_K_M":
            path = model.gguf(weights)
            return Source(path) if path else None
        return Source(model.checkpoint(), 4 if weights == "4 bits" else 8)

    def call(self, command: str, source: Source, *flags: object) -> dict[str, Any]:
        bits = ["--bits", source.bits] if source.bits else []
        return run_json([self.program, command, "--model", source.path, *bits, *flags, "--json"])

    def describe(self, source: Source) -> dict[str, Any]:
        """Also fills Saker's cache, so that no timed process quantizes."""
        if source not in self.described:
            self.call("bench", source, "--prompt-tokens", 0, "--gen-tokens", 0)
            self.described[source] = self.call("info", source)
        return self.described[source]

    def weight_bytes(self, source: Source) -> int:
        return int(self.describe(source)["weight_bytes"])

    def bench(self, source: Source, job: Job, threads: int) -> dict[str, Any]:
        work = ["--depth", job.prompt, "--gen-tokens", job.steps, "--rows", job.sequences]
        once = ["--prompt-tokens", 0, "--warm-up", WARM_UP_TOKENS, "--repeat", 1]
        return self.call("bench", source, *work, *once, "--threads", threads)

    def measure(self, source: Source, job: Job, settings: Settings, threads: int) -> Rates:
        result = self.bench(source, job, threads)
        return {"prefill": result["depth_tps"], "decode": result["decode_tps"] or 0.0}


@functools.cache
def gguf_tensor_bytes(path: Path) -> int:
    return sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(path).tensors)


def parse_batched_bench(output: str, job: Job) -> Rates:
    """Reads the last line of the table, since those before it are the warm-up."""
    lines = [
        [cell.strip() for cell in line.strip().strip("|").split("|")]
        for line in output.splitlines()
        if re.match(r"\| *(PP|\d+) \|", line)
    ]
    cells = dict(zip(lines[0], lines[-1], strict=False)) if lines else {}
    work = (job.prompt, job.steps, job.sequences)
    if [cells.get(name) for name in ("PP", "TG", "B")] != [str(count) for count in work]:
        raise BenchError(f"llama-batched-bench printed no result for {job}")
    return {
        "prefill": float(cells["S_PP t/s"]),
        "decode": float(cells["S_TG t/s"]) if job.steps else 0.0,
    }


class GgufPeer(Engine):
    """llama.cpp or a fork of it. Their llama-batched-bench times both parts of a job."""

    CHOICES: Mapping[Kind, Choices]
    JOINS = False  # it takes a hybrid model with the tensors of hybrid.JOINED

    def __init__(self, folder: Path) -> None:
        self.program = folder / "llama-batched-bench"

    def output(self, *flags: object) -> str:
        """Some versions write a log into the current folder."""
        with tempfile.TemporaryDirectory() as folder:
            result = run([self.program, *flags], HUGE_PAGES, Path(folder))
        return result.stdout + result.stderr

    def version(self) -> str:
        found = re.search(r"^version: (.*)", self.output("--version"), re.MULTILINE)
        return found[1] if found else "of unknown version"

    def source(self, model: Model, weights: Weights) -> Source | None:
        kind = "Q8_0" if weights == "8 bits" else "Q4_K_M"
        path = model.gguf(kind, joined=self.JOINS and model.is_hybrid)
        return Source(path) if path else None

    def weight_bytes(self, source: Source) -> int:
        return gguf_tensor_bytes(source.path)

    def choices(self, kind: Kind) -> Choices:
        return self.CHOICES[kind]

    def measure(self, source: Source, job: Job, settings: Settings, threads: int) -> Rates:
        # The tool runs every pair of a prompt and a step count, the shortest first.
        prompts, steps = str(job.prompt), str(job.steps)
        if job.kind in ("prefill", "long"):
            prompts = f"{job.warm_up_prompt},{prompts}"
        else:
            steps = f"{job.warm_up_steps},{steps}"
        context = -(-(job.prompt + job.steps) // 256) * 256 * job.sequences
        flags: list[object] = ["-m", source.path, "-t", threads, "-tb", threads, "-c", context]
        flags += ["-ctk", "f16", "-ctv", "f16", "-npp", prompts, "-ntg", steps]
        flags += ["-npl", job.sequences, *" ".join(settings).split()]
        return parse_batched_bench(self.output(*flags), job)


FLASH_ATTENTION = ("-fa on", "-fa off")


class LlamaCpp(GgufPeer):
    name = LLAMA_CPP
    JOINS = True
    REPACK, READ, MAP = ("", "--no-repack"), "--load-mode none", "--load-mode mmap"
    CHOICES: Mapping[Kind, Choices] = {
        "prefill": (FLASH_ATTENTION, REPACK, ("-ub 512", "-ub 128"), (READ,)),
        "decode": (FLASH_ATTENTION, REPACK, (READ, MAP)),
        "batch": (FLASH_ATTENTION, REPACK, ("", "--kv-unified"), (READ,)),
        "long": (FLASH_ATTENTION, (READ,)),
    }


class IkLlamaCpp(GgufPeer):
    name = IK_LLAMA_CPP
    LAYOUT = ("-rtr", "--no-mmap")  # repacking implies reading
    CHOICES: Mapping[Kind, Choices] = {
        "prefill": (LAYOUT, FLASH_ATTENTION, ("-ub 512", "-ub 128")),
        "decode": ((*LAYOUT, ""), FLASH_ATTENTION, ("", "-mqkv")),
        "batch": (LAYOUT, FLASH_ATTENTION, ("", "-mqkv")),
        "long": (LAYOUT, FLASH_ATTENTION, ("-ub 512", "-ub 2048")),
    }


class OpenVino(Engine):
    name = OPENVINO
    WORKER = ROOT / "bench" / "openvino_worker.py"
    ATTENTION = ("ATTENTION_BACKEND=PA", "ATTENTION_BACKEND=SDPA")
    ACTIVATIONS = ("", "DYNAMIC_QUANTIZATION_GROUP_SIZE=64")

    def __init__(self, python: Path) -> None:
        self.program = python

    def call(self, *arguments: object) -> dict[str, Any]:
        return run_json([self.program, self.WORKER, *arguments], HUGE_PAGES | NO_TELEMETRY)

    def version(self) -> str:
        return f"GenAI {self.call('version')['version']}"

    def source(self, model: Model, weights: Weights) -> Source | None:
        kind = {"4 bits": "int4", "8 bits": "int8"}.get(weights)
        path = model.openvino(kind, self.program) if kind else None
        return Source(path) if path else None

    def weight_bytes(self, source: Source) -> int:
        return (source.path / "openvino_model.bin").stat().st_size

    def choices(self, kind: Kind) -> Choices:
        return (self.ACTIVATIONS, self.ATTENTION)

    def measure(self, source: Source, job: Job, settings: Settings, threads: int) -> Rates:
        work = [job.sequences, job.warm_up_prompt, job.warm_up_steps, job.prompt, job.steps]
        result = self.call(source.path, threads, *work, *filter(None, settings))
        return {"prefill": result["prefill"], "decode": result["decode"]}
