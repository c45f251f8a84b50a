"""Decisions whose probabilities `transformers` has worked out, and a tiny model for them."""

import json
from typing import NamedTuple

import pytest
from support import FIXTURES, saker_json
from tiny import make_tiny_model

RECORDED = FIXTURES / "decisions.json"

# Tokens that reach over the edges of a reply's start, a key and a choice.
MERGES = [("{", '"'), ('"', ":"), ("Ġ", '"'), ('"', ","), ('"', "}"), ('Ġ"', "("), ("Ċ", "Ċ")]
MERGES += [("c", "a"), ("r", "d"), ("ca", "rd")]
UNUSED = "#$%&*;=@^~"

TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


class Case(NamedTuple):
    schema: dict
    text: str
    temperature: float = 1


MIXED = {
    "late": {"type": "boolean", "description": "Is overdue"},
    "late_kind": {"choices": ["card_arrival", "card_arrival_late", "card", "cash", "car"]},
    "marks": {"choices": {"(a)": "first", "b": None, 'b"': "a quote", "b\\": None, "b c": None}},
    "only": {"choices": ["this"]},
}
LARGE = {"code": {"choices": [a + b + c for a in "abc" for b in "xyz" for c in ("", "1", "12")]}}
REAL = {
    "urgent": {"type": "boolean", "description": "Needs an answer today"},
    "intent": {"choices": ["card_arrival", "card_arrival_late", "card_lost", "café"]},
}
CASES = {
    "mixed": Case(MIXED, "My card is late."),
    "cold": Case(MIXED, "\nA text that merges with the line before it.", 0.3),
    "large": Case(LARGE, "Which one?"),
    "hybrid": Case(MIXED, "My card is late."),
    "real": Case(REAL, "My new card is two weeks late, and I fly tonight."),
}
NAIVE = Case({"mood": {"choices": ["happy", "sad"]}}, "I won!")


def make_model(folder, fixture="llama"):
    make_tiny_model(folder, template=TEMPLATE, fixture=fixture)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    for unused, merge in zip(UNUSED, MERGES, strict=True):
        vocabulary["".join(merge)] = vocabulary.pop(unused)
    tokenizer["model"]["merges"] = MERGES
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def decide(model, case, *flags):
    arguments = "--model", model, "--context", case.text, "--temp", case.temperature, *flags
    return saker_json("decide", "--schema", "-", *arguments, stdin=json.dumps(case.schema))


def largest_error(result, expected):
    """Also checks that the result shows the best choices, and the valid mass."""
    errors = []
    assert list(result["field_telemetry"]) == list(expected)
    for name, field in result["field_telemetry"].items():
        right = expected[name]["uncorrected"]
        shown = {item["choice"]: item["probability"] for item in field["top_choices"]}
        assert list(shown) == sorted(right, key=right.get, reverse=True)[:5]
        mass = expected[name]["valid_mass"]
        assert field["valid_mass"] == (mass and pytest.approx(mass, rel=1e-3))
        assert field["unexpanded_mass"] == 0
        errors += [abs(probability - right[choice]) for choice, probability in shown.items()]
    return max(errors)
