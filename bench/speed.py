"""Runs the contestants of one section in alternating rounds."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from bench import machine
from bench.engines import SAKER, Engine, Saker, Settings, Source
from bench.models import Model
from bench.plan import Job, Rates, Row
from bench.system import BenchError, say
from bench.trials import Trials, show_rates, spell

SAKER_AGAIN = f"{SAKER} again"


@dataclass(frozen=True)
class Run:
    """One process in each round. Rows that need the same process share it."""

    entrant: str
    engine: Engine
    source: Source
    job: Job
    settings: Settings = ()


def minutes(seconds: float) -> str:
    return f"{seconds / 60:.1f} min"


class Contest:
    def __init__(
        self, model: Model, rows: list[Row], saker: Saker, peers: list[Engine], pause: float
    ) -> None:
        self.saker, self.threads, self.pause = saker, model.threads, pause
        self.entries: dict[Row, list[Run]] = {}
        for row in rows:
            if source := saker.source(model, row.weights):
                self.entries[row] = [Run(SAKER, saker, source, row.job)]
                if row.weights == "4 bits" and row.job.kind != "long":
                    self.entries[row].append(Run(SAKER_AGAIN, saker, source, row.job))
                for peer in peers:
                    if source := peer.source(model, row.weights):
                        self.entries[row].append(Run(peer.name, peer, source, row.job))
        first = next(iter(self.entries.values()))[0].source
        say(f"loading {first.path}; Saker quantizes it unless its cache has it")
        self.info = saker.describe(first)
        self.samples: dict[Run, list[Rates]] = {}
        self.failures: dict[Run, str] = {}
        self.limits: list[machine.Limits] = []

    def runs(self) -> list[Run]:
        return list(dict.fromkeys(run for runs in self.entries.values() for run in runs))

    def guess_round_seconds(self, limits: machine.Limits) -> float:
        return sum(machine.guess_seconds(self.info, run.job, limits) for run in self.runs())

    def choose_settings(self, trials: Trials, versions: dict[str, str]) -> None:
        for row, runs in self.entries.items():
            for index, run in enumerate(runs):
                best = trials.best(run.engine, versions[run.engine.name], run.source, row)
                runs[index] = Run(run.entrant, run.engine, run.source, run.job, best)

    def play_round(self, limits: machine.Limits) -> None:
        """The contestants of a job run side by side, and each round another of them is first."""
        for job in dict.fromkeys(row.job for row in self.entries):
            runs = [run for run in self.runs() if run.job == job and run not in self.failures]
            first = len(self.limits) % max(len(runs), 1)
            for run in runs[first:] + runs[:first]:
                self.play(run)
        self.limits.append(limits)

    def play(self, run: Run) -> None:
        label = f"  {run.entrant}, {run.source}, {run.job.kind}"
        try:
            if run.engine is self.saker:
                self.saker.describe(run.source)
            rates = run.engine.measure(run.source, run.job, run.settings, self.threads)
        except BenchError as error:
            self.failures[run] = str(error)
            say(f"{label} failed, and is left out: {error}")
        else:
            self.samples.setdefault(run, []).append(rates)
            say(f"{label}: {show_rates(run.job, rates)}")
        if run.engine is not self.saker and run.job.steps:
            time.sleep(self.pause)

    def play_rounds(self, box: machine.Machine, rounds: int, deadline: float) -> Iterator[None]:
        """Yields after each round. Starts no round but the first that would pass the deadline."""
        for index in range(rounds):
            start = time.monotonic()
            self.play_round(box.measure())
            yield
            seconds, left = time.monotonic() - start, rounds - index - 1
            say(f"round {index + 1} of {rounds}: {seconds:.0f} s; {minutes(seconds * left)} to go")
            if left and time.monotonic() + seconds > deadline:
                say("stopping: another round would pass --minutes")
                return

    def record(self) -> dict[str, Any]:
        rows = [self.record_row(row, runs) for row, runs in self.entries.items()]
        return {
            "isa": self.info["isa"],
            "rounds": len(self.limits),
            "limits": self.limits,
            "rows": rows,
        }

    def record_row(self, row: Row, runs: list[Run]) -> dict[str, Any]:
        entries = {run.entrant: self.record_entry(row, run) for run in runs}
        info = self.saker.described.get(runs[0].source, self.info)
        if row.part == "prefill":
            limit, cost = "int8", float(machine.matrix_products(info))
        else:
            limit, cost = "read", machine.bytes_read(info, row.job)
        return asdict(row) | {"limit": limit, "cost_of_a_token": cost, "entries": entries}

    def record_entry(self, row: Row, run: Run) -> dict[str, Any]:
        if run in self.failures:
            return {"failure": self.failures[run]}
        return {
            "bits": 8 * run.engine.weight_bytes(run.source) / self.info["shape"]["parameters"],
            "settings": spell(run.settings),
            "samples": [rates[row.part] for rates in self.samples[run]],
        }
