"""Running `saker decide` over tables, with a tiny model."""

import csv
import io
import json

from support import saker, saker_json
from tiny import make_tiny_model

SCHEMA = {
    "urgent": {"type": "boolean", "description": "Needs an answer today"},
    "team": {"description": "Who handles it", "choices": ["billing", "technical"]},
}
ADDED = ["urgent", "urgent_prob", "team", "team_prob", "error"]
CONTEXT = 1024


def to_csv(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def from_csv(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), strict=True, **dialect))


def from_jsonl(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


class Decide:
    """Calls the command with one model and schema, which later flags can override."""

    def __init__(self, folder):
        self.model = make_tiny_model(folder / "tiny")
        config = self.model / "config.json"
        config.write_text(
            json.dumps(json.loads(config.read_text()) | {"max_position_embeddings": CONTEXT})
        )
        self.schema = folder / "schema.json"
        self.schema.write_text(json.dumps(SCHEMA))
        self.arguments = "decide", "--model", self.model, "--schema", self.schema, "--threads", 1

    def __call__(self, *flags, **options):
        return saker(*self.arguments, *flags, **options)

    def error(self, *flags, status=1, **options):
        return self(*flags, status=status, **options).stderr.splitlines()[-1]

    def table(self, content, *flags, **options):
        return self("--input", "-", *flags, stdin=content, **options)

    def fit(self, content, profile, *flags):
        """Fits quickly, and returns the report."""
        flags = "--examples", "-", "--out", profile, "--baseline", 0, *flags
        return saker_json("fit", "decisions", *self.arguments[1:], *flags, stdin=content)

    def objects(self, content, *flags, **options):
        return from_jsonl(self.table(content, "--json", *flags, **options).stdout)
