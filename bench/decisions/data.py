"""Three public classification tasks as schemas and labelled rows, read from SAKER_DATA.

banking77  Casanueva et al. 2020, PolyAI; CC BY 4.0
nlupp      NLU++, Casanueva et al. 2022, PolyAI; CC BY 4.0
clinc      Larson et al. 2019, Clinc; CC BY 3.0
"""

import csv
import json
import os
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

Row = dict[str, Any]  # "context", and the right value under each field's name

SEED = 0


@dataclass(frozen=True)
class Task:
    schema: dict[str, Any]
    train: list[Row]
    test: list[Row]  # shuffled, so that its first rows are a fair sample


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_rows(path: Path, rows: list[Row]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def shuffled(rows: list[Row]) -> list[Row]:
    return random.Random(SEED).sample(rows, len(rows))


def sample_each(rows: list[Row], kind: Callable[[Row], str], count: int) -> list[Row]:
    groups = defaultdict(list)
    for row in shuffled(rows):
        groups[kind(row)].append(row)
    return shuffled([row for group in groups.values() for row in group[:count]])


def banking77(data: Path) -> Task:
    """One of 77 intents, with ten examples of each."""
    folder = data / "banking77"

    def rows(name: str) -> list[Row]:
        with (folder / name).open(encoding="utf-8", newline="") as file:
            return [
                {"context": line["text"].strip(), "intent": line["category"]}
                for line in csv.DictReader(file)
            ]

    field = {
        "type": "enum",
        "description": "What the bank's customer is asking about",
        "choices": read_json(folder / "categories.json"),
    }
    train = sample_each(rows("train.csv"), itemgetter("intent"), 10)
    return Task({"intent": field}, train, shuffled(rows("test.csv")))


def clinc(data: Path, every_intent: bool = True) -> Task:
    """One of ten domains, with thirty examples of each: two of each of its intents, or any."""
    folder = data / "clinc150"
    domains = read_json(folder / "domains.json")
    domain_of = {intent: domain for domain, intents in domains.items() for intent in intents}
    splits = read_json(folder / "data_full.json")

    def rows(split: str) -> list[Row]:
        return [{"context": text, "domain": domain_of[intent]} for text, intent in splits[split]]

    field = {
        "type": "enum",
        "description": "The domain of this request to a voice assistant",
        "choices": list(domains),
    }
    if every_intent:
        intent_of = dict(splits["train"])
        train = sample_each(rows("train"), lambda row: intent_of[row["context"]], 2)
    else:
        train = sample_each(rows("train"), itemgetter("domain"), 30)
    return Task({"domain": field}, train, shuffled(rows("test")))


def nlupp(data: Path) -> Task:
    """A boolean for each banking intent. The first five of the twenty folds are the examples."""
    folder = data / "nlupp-banking"
    schema = {
        name: {"type": "boolean", "description": intent["description"]}
        for name, intent in read_json(folder / "ontology.json")["intents"].items()
        if {"general", "banking"} & set(intent["domain"])
    }

    def rows(folds: range) -> list[Row]:
        return [
            {"context": item["text"]} | {name: name in item.get("intents", ()) for name in schema}
            for fold in folds
            for item in read_json(folder / f"fold{fold}.json")
        ]

    return Task(schema, shuffled(rows(range(5))), shuffled(rows(range(5, 20))))


TASKS: dict[str, Callable[[Path], Task]] = {
    "clinc": clinc,
    "clinc-random": partial(clinc, every_intent=False),
    "banking77": banking77,
    "nlupp": nlupp,
}


def load(name: str) -> Task:
    if "SAKER_DATA" not in os.environ:
        raise SystemExit("set SAKER_DATA to the folder that holds the public data")
    return TASKS[name](Path(os.environ["SAKER_DATA"]))
