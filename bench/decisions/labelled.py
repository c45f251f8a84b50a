"""Fits a profile for each public task, and judges it on rows that the fit never saw.

    python -m bench.decisions.labelled --work FOLDER -- --bits 4

What follows `--` goes to saker. Finished steps are kept in FOLDER, so a stopped run goes on.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.decisions import data

BINS = 10


@dataclass(frozen=True)
class Answer:
    value: Any
    truth: Any
    confidence: float
    choices: list[str]  # the conformal set
    unsure: bool

    @property
    def is_right(self) -> bool:
        return bool(self.value == self.truth)

    @property
    def is_covered(self) -> bool:
        name = json.dumps(self.truth) if isinstance(self.truth, bool) else self.truth
        return name in self.choices


def mean(values: list[Any]) -> float:
    return float(sum(values) / len(values))


def micro_f1(answers: list[Answer]) -> float:
    both = sum(answer.value and answer.truth for answer in answers)
    return float(2 * both / sum(answer.value + answer.truth for answer in answers))


def calibration_error(answers: list[Answer]) -> float:
    gaps: dict[int, float] = defaultdict(float)
    for answer in answers:
        gaps[min(int(answer.confidence * BINS), BINS - 1)] += answer.confidence - answer.is_right
    return sum(map(abs, gaps.values())) / len(answers)


def read_answers(results: Path, rows: list[data.Row]) -> list[Answer]:
    lines = results.read_text(encoding="utf-8").splitlines()
    return [
        Answer(
            field["value"], row[name], field["confidence"], field["prediction_set"], field["unsure"]
        )
        for line, row in zip(lines, rows, strict=True)
        for name, field in json.loads(line)["field_telemetry"].items()
    ]


def judge(answers: list[Answer]) -> dict[str, float]:
    figures = {
        "accuracy": mean([answer.is_right for answer in answers]),
        "calibration_error": calibration_error(answers),
        "coverage": mean([answer.is_covered for answer in answers]),
        "set_size": mean([len(answer.choices) for answer in answers]),
        "unsure": mean([answer.unsure for answer in answers]),
        "accuracy_when_sure": mean([answer.is_right for answer in answers if not answer.unsure]),
    }
    if all(isinstance(answer.truth, bool) for answer in answers):
        figures["micro_f1"] = micro_f1(answers)
    return {name: round(figure, 4) for name, figure in figures.items()}


def measure(name: str, options: argparse.Namespace) -> None:
    task, folder = data.load(name), options.work / name
    test = task.test[: options.rows]
    schema, profile, report = (folder / file for file in ("schema.json", "profile", "fit.json"))
    examples, texts = folder / "train.jsonl", folder / "test.jsonl"

    def saker(*arguments: Any) -> bytes:
        command = [options.saker, *arguments, "--schema", schema, "--json", *options.flags]
        return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout

    if not report.exists():
        folder.mkdir(parents=True, exist_ok=True)
        schema.write_text(json.dumps(task.schema), encoding="utf-8")
        data.write_rows(examples, task.train)
        flags = () if options.baseline is None else ("--baseline", options.baseline)
        report.write_bytes(
            saker("fit", "decisions", "--examples", examples, "--out", profile, *flags)
        )
    data.write_rows(texts, [{"context": row["context"]} for row in test])
    for rate in options.error_rates:
        results = folder / f"{len(test)}-rows-at-{rate}.jsonl"
        if not results.exists():
            results.write_bytes(
                saker("decide", "--profile", profile, "--input", texts, "--error-rate", rate)
            )
        setting = {"task": name, "examples": len(task.train), "rows": len(test), "error_rate": rate}
        print(json.dumps(setting | judge(read_answers(results, test))), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--saker", type=Path, default=Path("build/saker"))
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=data.TASKS, default=list(data.TASKS))
    parser.add_argument("--rows", type=int, default=500, help="test rows of each task")
    parser.add_argument("--baseline", type=int, help="as for saker fit decisions")
    parser.add_argument("--error-rates", type=float, nargs="+", default=[0.05])
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()
    for name in options.tasks:
        measure(name, options)


if __name__ == "__main__":
    main()
