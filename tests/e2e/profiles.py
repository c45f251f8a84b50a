"""A task that even the tiny random model can learn: which letters a text is made of."""

import json
import random

from support import saker, saker_json

LETTERS = {"low": "abcdefgh", "middle": "ghijklmn", "high": "mnopqrst"}
SCHEMA = {
    "letters": {"description": "Part of the alphabet", "choices": list(LETTERS)},
    "loud": {"type": "boolean", "description": "Shouts"},
}


def make_rows(count, seed=0, wrong=0.0):
    """`wrong` is the share of rows whose `letters` is drawn anew."""
    generator, rows = random.Random(seed), []
    for _ in range(count):
        kind, loud = generator.choice(list(LETTERS)), generator.random() < 0.3
        text = "".join(generator.choices(LETTERS[kind], k=8)) + ("!!!" if loud else "...")
        if generator.random() < wrong:
            kind = generator.choice(list(LETTERS))
        rows.append({"context": text, "letters": kind, "loud": loud})
    return rows


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


class Project:
    """A folder with a schema, and the two commands on it."""

    def __init__(self, folder, model, schema=SCHEMA):
        self.schema, self.profile = folder / "schema.json", folder / "fitted.profile"
        self.schema.write_text(json.dumps(schema))
        self.flags = "--model", model, "--threads", 1, "--schema", self.schema

    def fit_call(self, *flags):
        return "fit", "decisions", *self.flags, "--examples", "-", "--out", self.profile, *flags

    def decide_call(self, *flags):
        return "decide", *self.flags, "--profile", self.profile, *flags

    def fit(self, rows, *flags):
        return saker_json(*self.fit_call(*flags), stdin=as_lines(rows))

    def decide(self, rows, *flags):
        """Each row's field_telemetry."""
        result = saker(*self.decide_call("--input", "-", "--json", *flags), stdin=as_lines(rows))
        return [json.loads(line)["field_telemetry"] for line in result.stdout.splitlines()]


def probabilities(field):
    return {item["choice"]: item["probability"] for item in field["top_choices"]}
