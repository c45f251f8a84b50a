"""Runs the chosen sections on the chosen models, and publishes after every round."""

import argparse
import datetime
import os
import sys
import time
from pathlib import Path

from bench import checks, options, page, tables
from bench.engines import Engine, IkLlamaCpp, LlamaCpp, OpenVino, Saker
from bench.machine import Machine
from bench.models import Model
from bench.plan import SPEED_SECTIONS, Row, for_hybrid_model, rows_of
from bench.scores import Record
from bench.speed import Contest, minutes
from bench.system import BenchError, cpu_name, read_json, say, write_json
from bench.trials import Trials

WIKITEXT = "wikitext2-test-first-half.txt"


def find_peers(given: argparse.Namespace) -> list[Engine]:
    peers: list[Engine] = []
    for peer, place, flag in (
        (LlamaCpp, given.llama_cpp, "--llama-cpp"),
        (IkLlamaCpp, given.ik_llama_cpp, "--ik-llama-cpp"),
        (OpenVino, given.openvino, "--openvino"),
    ):
        if place:
            peers.append(peer(place))
        else:
            say(f"{peer.name} is absent; see {flag}")
    return peers


def find_wikitext() -> Path:
    path = Path(os.environ.get("SAKER_DATA", "")) / WIKITEXT
    if not path.is_file():
        raise BenchError(f"the quality section needs SAKER_DATA, a folder with {WIKITEXT}")
    return path


class Benchmark:
    def __init__(self, given: argparse.Namespace) -> None:
        """Whatever can be found wrong is found here, before anything slow."""
        self.given = given
        self.deadline = time.monotonic() + 60 * given.minutes
        page.split(given.page)
        if "quality" in given.sections:
            find_wikitext()
        self.saker, self.peers = Saker(given.build / "saker"), find_peers(given)
        self.versions = {engine.name: engine.version() for engine in (self.saker, *self.peers)}
        self.machine = Machine(given.build / "bench/limits", given.threads, given.read_mebibytes)
        self.trials = Trials(given.results / "trials.json", given.threads, given.new_trials)
        self.failures: list[str] = []

    def model(self, name: str) -> Model:
        given = self.given
        model = Model(name, given.work / name, self.saker.program, given.llama_cpp, given.threads)
        for file, source in given.use:
            model.adopt(file, source)
        return model

    def rows(self, model: Model, section: str) -> list[Row]:
        given = self.given
        rows = rows_of(section, given.prompt_tokens, given.long_tokens, given.steps)
        return list(map(for_hybrid_model, rows)) if model.is_hybrid else rows

    def publish(self, model: Model, section: str, record: Record) -> Record:
        record = record | {
            "date": datetime.date.today().isoformat(),
            "cpu": cpu_name(),
            "threads": self.given.threads,
            "versions": self.versions,
        }
        path = self.given.results / f"{model.name}.json"
        records = read_json(path) | {section: record}
        write_json(path, records)
        page.update(self.given.page, model.name, records)
        return record

    def prepare(self, model: Model) -> None:
        for section in SPEED_SECTIONS:
            for row in self.rows(model, section) if section in self.given.sections else []:
                for engine in (self.saker, *self.peers):
                    engine.source(model, row.weights)

    def run_speed(self, model: Model, section: str) -> Record:
        rounds = self.given.long_rounds if section == "long" else self.given.rounds
        contest = Contest(
            model, self.rows(model, section), self.saker, self.peers, self.given.pause
        )
        seconds = contest.guess_round_seconds(self.machine.measure())
        say(f"{tables.count(rounds, 'round')}: roughly {minutes(rounds * seconds)}, and any trials")
        contest.choose_settings(self.trials, self.versions)
        for _ in contest.play_rounds(self.machine, rounds, self.deadline):
            record = self.publish(model, section, contest.record())
        self.failures += contest.failures.values()
        return record

    def run_section(self, model: Model, section: str) -> Record | None:
        if section in SPEED_SECTIONS:
            return self.run_speed(model, section)
        if section == "scaling":
            record = checks.scaling(model, self.saker, self.machine, self.given.prompt_tokens)
        elif model.has_tokenizer:
            record = checks.quality(model, self.saker, find_wikitext(), self.given.windows)
        else:
            say("skipped: this model has no tokenizer")
            return None
        return self.publish(model, section, record)

    def run(self) -> None:
        for model in map(self.model, self.given.models):
            self.prepare(model)
            for section in [] if self.given.prepare else self.given.sections:
                say(f"{model.title}: {section}")
                if record := self.run_section(model, section):
                    print(f"\n{tables.section_text(section, record)}\n", flush=True)
        if self.failures:
            raise BenchError(
                f"{tables.count(len(self.failures), 'run')} failed: {self.failures[0]}"
            )


def main() -> int:
    try:
        Benchmark(options.parse()).run()
    except (BenchError, OSError) as error:
        say(f"bench: {error}")
        return 1
    except KeyboardInterrupt:
        say("bench: interrupted; the rounds that finished are kept")
        return 130
    return 0


sys.exit(main())
