#!/usr/bin/env python3
"""Writes tests/fixtures/logits-processors.json: random cases, and what transformers makes of them.

Needs torch and transformers. In the file, null stands for minus infinity.
"""

import json
import math
import random
from pathlib import Path
from typing import Any

import torch
from transformers import (
    EncoderNoRepeatNGramLogitsProcessor,
    NoRepeatNGramLogitsProcessor,
    RepetitionPenaltyLogitsProcessor,
    SequenceBiasLogitsProcessor,
    SuppressTokensLogitsProcessor,
)

FIXTURE = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "logits-processors.json"
VOCABULARY = 12
CASES = 40

Case = dict[str, Any]


def make_case(rng: random.Random) -> Case:
    def tokens(least: int, most: int, ids: int = VOCABULARY) -> list[int]:
        return [rng.randrange(ids) for _ in range(rng.randint(least, most))]

    biased = rng.sample(range(1, VOCABULARY), rng.randint(1, 3))
    return {
        "logits": [rng.randint(-40, 40) / 8 for _ in range(VOCABULARY)],
        "prompt": tokens(1, 3),
        "reply": tokens(0, 14, ids=3),  # few ids, so that n-grams do recur
        "recent_replies": [tokens(4, 10, ids=5) for _ in range(rng.randint(0, 2))],
        "penalized_tokens": tokens(0, 2),
        "banned_tokens": tokens(0, 2),
        "biased_tokens": biased,
        "biases": [rng.randint(-40, 40) / 8 for _ in biased],
        "repetition_penalty": rng.choice([0.7, 1.0, 1.3, 2.5]),
        "no_repeat": rng.randint(0, 4),
    }


def process(case: Case) -> list[float | None]:
    def batch(ids: list[int]) -> Any:
        return torch.tensor([ids], dtype=torch.long)

    seen = batch(case["prompt"] + case["penalized_tokens"] + case["reply"])
    biases = zip(case["biased_tokens"], case["biases"], strict=True)
    steps: list[tuple[Any, Any]] = [
        (SequenceBiasLogitsProcessor([[[token], bias] for token, bias in biases]), seen),
        (RepetitionPenaltyLogitsProcessor(case["repetition_penalty"]), seen),
        (SuppressTokensLogitsProcessor(case["banned_tokens"]), seen),
    ]
    if length := case["no_repeat"]:
        reply = batch(case["reply"])
        steps.append((NoRepeatNGramLogitsProcessor(length), reply))
        for recent in case["recent_replies"]:
            steps.append((EncoderNoRepeatNGramLogitsProcessor(length, batch(recent)), reply))
    logits = torch.tensor([case["logits"]])
    for processor, ids in steps:
        logits = processor(ids, logits)
    return [float(f"{value:.9g}") if math.isfinite(value) else None for value in logits[0].tolist()]


def main() -> None:
    rng = random.Random(1)
    cases = [make_case(rng) for _ in range(CASES)]
    lines = [json.dumps(case | {"expected": process(case)}) for case in cases]
    FIXTURE.write_text('{"cases": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
