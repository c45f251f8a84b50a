"""Finds each peer's best settings for each row, and keeps them for that CPU and binary."""

from collections.abc import Callable
from pathlib import Path

from bench.engines import Choices, Engine, Settings, Source
from bench.plan import Job, Rates, Row
from bench.system import BenchError, cpu_name, read_json, say, write_json

MARGIN = 1.02  # a smaller gain is noise, and would split rows that can share a run


def search(choices: Choices, speed: Callable[[Settings], float]) -> Settings:
    """Changes one choice at a time, and keeps each change that gains."""
    best = tuple(choice[0] for choice in choices)
    for index, choice in enumerate(choices):
        for alternative in choice[1:]:
            trial = (*best[:index], alternative, *best[index + 1 :])
            if speed(best) * MARGIN < speed(trial):
                best = trial
    return best


def spell(settings: Settings) -> str:
    return " ".join(filter(None, settings))


class Trials:
    """The file holds every rate that was tried, so a search that is repeated runs nothing."""

    def __init__(self, path: Path, threads: int, forget: bool) -> None:
        self.path, self.threads = path, threads
        self.rates = {} if forget else read_json(path)

    def best(self, engine: Engine, version: str, source: Source, row: Row) -> Settings:
        job = row.job.for_trial()
        binary = f"{engine.program} {version} {engine.program.stat().st_mtime_ns}"
        key = f"{cpu_name()} | {self.threads} threads | {binary} | {source.path} | {job}"
        known: dict[str, Rates] = self.rates.setdefault(key, {})
        refused = set()

        def speed(settings: Settings) -> float:
            name = spell(settings)
            if name not in known and name not in refused:
                if rates := self.attempt(engine, source, job, settings):
                    known[name] = rates
                    write_json(self.path, self.rates)
                else:
                    refused.add(name)
            return known[name][row.part] if name in known else 0.0

        return search(engine.choices(job.kind), speed)

    def attempt(self, engine: Engine, source: Source, job: Job, settings: Settings) -> Rates | None:
        label = f"  trial: {engine.name}, {source}, {job.kind}, {spell(settings)}"
        try:
            rates = engine.measure(source, job, settings, self.threads)
        except BenchError as error:
            say(f"{label}: {error}")
            return None
        say(f"{label}: {show_rates(job, rates)}")
        return rates


def show_rates(job: Job, rates: Rates) -> str:
    parts = [f"prefill {rates['prefill']:.1f}"] if job.kind in ("prefill", "long") else []
    return ", ".join(parts + ([f"decode {rates['decode']:.1f}"] if job.steps else []))
