"""Medians, ratios and verdicts from a row's raw samples."""

import statistics
from dataclasses import dataclass
from typing import Any

from bench.engines import LLAMA_CPP, PEERS, SAKER
from bench.machine import Limits, median_limit

Record = dict[str, Any]  # as results.json holds it


@dataclass(frozen=True)
class Score:
    medians: dict[str, float]
    fastest_peer: str | None
    over_fastest: float | None
    over_llama_cpp: float | None
    of_limit: float | None


def ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None


def score(row: Record, limits: list[Limits]) -> Score:
    medians = {
        name: float(statistics.median(entry["samples"]))
        for name, entry in row["entries"].items()
        if "samples" in entry
    }
    ours = medians.get(SAKER)
    fastest = max(
        (name for name in PEERS if name in medians), key=medians.__getitem__, default=None
    )
    ceiling = ratio(median_limit(limits, row["limit"]), row["cost_of_a_token"])
    return Score(
        medians,
        fastest,
        over_fastest=ratio(ours, medians[fastest] if fastest else None),
        over_llama_cpp=ratio(ours, medians.get(LLAMA_CPP)),
        of_limit=ratio(ours, ceiling),
    )


def verdict(value: float | None, target: float) -> str:
    if value is None:
        return "not measured"
    return "met" if value >= target else "**missed**"
