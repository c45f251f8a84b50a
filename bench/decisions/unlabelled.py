"""Accuracy without labels: decisions against the same model generating under the schema.

Answers are kept in the work folder, so a run goes on where the last one stopped.
"""

import argparse
import csv
import io
import json
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.decisions import data, prompt
from bench.decisions.data import Row, Task
from bench.serving.server import CHAT, make_parser, serve
from bench.system import ROOT, BenchError, run, say

TASKS = ("clinc", "banking77", "nlupp")
MODES = {"decided": [], "kept": ["--keep-bias"], "generated": []}


def decide(task: Task, rows: list[Row], given: argparse.Namespace, flags: list[str]) -> list[Row]:
    schema, texts = given.work / "schema.json", given.work / "texts.jsonl"
    schema.write_text(json.dumps(task.schema))
    data.write_rows(texts, [{"context": row["context"]} for row in rows])
    command = [given.saker, "decide", "--schema", schema, "--input", texts, "--format", "csv"]
    return [
        {
            name: result[name] == "true" if prompt.is_boolean(field) else result[name]
            for name, field in task.schema.items()
        }
        for result in csv.DictReader(io.StringIO(run([*command, *flags]).stdout))
    ]


def generate(
    task: Task, rows: list[Row], given: argparse.Namespace, flags: list[str]
) -> Iterator[Row]:
    """Greedily, after the prompt of a decision. The server keeps that prompt's state."""
    form = {"name": "answer", "strict": True, "schema": prompt.json_schema(task.schema)}
    with serve(given, flags) as server, ThreadPoolExecutor(given.clients) as pool:

        def ask(row: Row) -> Row:
            body = {
                "messages": prompt.messages(task.schema, row["context"]),
                "temperature": 0,
                "max_tokens": 4096,
                "chat_template_kwargs": {"enable_thinking": False},
                "response_format": {"type": "json_schema", "json_schema": form},
            }
            return dict(json.loads(server.post(CHAT, body)["choices"][0]["message"]["content"]))

        server.post(CHAT, {"messages": prompt.messages(task.schema, ""), "max_tokens": 1})
        yield from pool.map(ask, rows)


def read_answers(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def extend(task: Task, mode: str, path: Path, given: argparse.Namespace, flags: list[str]) -> None:
    done = len(read_answers(path))
    rows = task.test[done : min(given.rows, done + given.piece)]
    if not rows:
        return
    say(f"{path.stem}: rows {done + 1} to {done + len(rows)}")
    flags = [*flags, *MODES[mode]]
    with path.open("a") as file:
        for answer in (generate if mode == "generated" else decide)(task, rows, given, flags):
            print(json.dumps(answer), file=file, flush=True)


def score(task: Task, answers: list[Row]) -> dict[str, Any]:
    pairs = [
        (answer[name], row[name])
        for answer, row in zip(answers, task.test, strict=False)
        for name in task.schema
    ]
    scores = {"rows": len(answers), "accuracy": sum(a == b for a, b in pairs) / len(pairs)}
    if all(map(prompt.is_boolean, task.schema.values())):
        marked = sum(a + b for a, b in pairs)
        scores["micro_f1"] = 2 * sum(a and b for a, b in pairs) / max(marked, 1)
    return scores


def compare(task: Task, answers: dict[str, list[Row]]) -> dict[str, Any]:
    """Each mode on all of its rows, and `decided` also on the rows of any that has fewer."""
    scores = {mode: score(task, rows) for mode, rows in answers.items() if rows}
    for mode, rows in answers.items():
        if 0 < len(rows) < len(answers["decided"]):
            scores[f"decided, on the rows of {mode}"] = score(task, answers["decided"][: len(rows)])
    return scores


def main(arguments: Sequence[str]) -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--modes", nargs="*", choices=MODES, default=MODES, help="none: only score")
    parser.add_argument("--rows", type=int, default=500, help="test rows of each task")
    parser.add_argument("--piece", type=int, default=500, help="most new rows of a task and mode")
    parser.add_argument("--clients", type=int, default=16, help="replies generated at once")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "unlabelled")
    given, flags = parser.parse_known_args(arguments)
    given.work.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in given.tasks:
        task = data.load(name)
        paths = {mode: given.work / f"{name}-{mode}.jsonl" for mode in MODES}
        for mode in given.modes:
            extend(task, mode, paths[mode], given, flags)
        answers = {mode: read_answers(path)[: given.rows] for mode, path in paths.items()}
        results[name] = compare(task, answers)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchError as error:
        sys.exit(str(error))
