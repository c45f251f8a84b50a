#!/usr/bin/env python3
"""Writes tests/fixtures/decisions.json: what transformers makes of the cases in
tests/e2e/decisions.py, by brute force. Needs torch and transformers:

PYTHONPATH=.:tests/e2e tools/record_decisions.py
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from decisions import CASES, NAIVE, RECORDED, make_model
from huggingface_hub import snapshot_download
from support import SMALL_MODEL
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench.decisions import prompt

Json = dict[str, Any]

BLANKS = "N/A", "", "[MASK]"
TRUE_OF_BLANK = 0.15


def odds(probability: float) -> float:
    return probability / (1 - probability)


class Oracle:
    """Runs every choice's whole text through the model, and shares nothing between them."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self.model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def encode(self, schema: Json, text: str, reply: str) -> list[int]:
        start = self.tokenizer.apply_chat_template(
            prompt.messages(schema, text), add_generation_prompt=True, tokenize=False
        )
        return list(self.tokenizer.encode(start + reply, add_special_tokens=False))

    def score(self, paths: dict[str, list[int]], temperature: float) -> Json:
        probabilities, valid_mass = {}, None
        for choice, path in paths.items():
            with torch.no_grad():
                logits = self.model(torch.tensor([path])).logits[0].double()
            probabilities[choice] = 1.0
            for place in range(1, len(path)):
                rivals = [other for other in paths.values() if other[:place] == path[:place]]
                tokens = sorted({other[place] for other in rivals})
                shares = (logits[place - 1, tokens] / temperature).softmax(0)
                probabilities[choice] *= shares[tokens.index(path[place])].item()
                if len(tokens) > 1 and len(rivals) == len(paths):
                    valid_mass = logits[place - 1].softmax(0)[tokens].sum().item()
        return {"probabilities": probabilities, "valid_mass": valid_mass}

    def answer(self, schema: Json, name: str, text: str, temperature: float) -> Json:
        start, end = ("{\n  ", ",") if len(schema) > 1 else ("{", "}")
        values = {"true": "true", "false": "false"}
        if not prompt.is_boolean(schema[name]):
            values = {choice: prompt.quoted(choice) for choice in schema[name]["choices"]}
        paths = {
            choice: self.encode(schema, text, f"{start}{prompt.quoted(name)}: {value}{end}")
            for choice, value in values.items()
        }
        return self.score(paths, temperature)

    def correct(self, schema: Json, name: str, true: float, temperature: float) -> Json:
        """A boolean's probabilities without the leaning that blank texts show."""
        blanks = [self.answer(schema, name, text, 1)["probabilities"]["true"] for text in BLANKS]
        factor = min(odds(TRUE_OF_BLANK) / odds(sum(blanks) / len(blanks)), 1)
        corrected = odds(true) * factor ** (1 / temperature)
        return {"true": corrected / (1 + corrected), "false": 1 / (1 + corrected)}

    def decide(self, schema: Json, text: str, temperature: float = 1) -> Json:
        answers = {name: self.answer(schema, name, text, temperature) for name in schema}
        for name, answer in answers.items():
            answer["uncorrected"] = answer["probabilities"]
            if prompt.is_boolean(schema[name]):
                true = answer["uncorrected"]["true"]
                answer["probabilities"] = self.correct(schema, name, true, temperature)
        return answers

    def write(self, schema: Json, text: str) -> str:
        tokens = self.encode(schema, text, "{")
        written = self.model.generate(torch.tensor([tokens]), do_sample=False, max_new_tokens=48)
        return "{" + str(self.tokenizer.decode(written[0, len(tokens) :], skip_special_tokens=True))


def main() -> None:
    recorded = {}
    with tempfile.TemporaryDirectory() as scratch:
        tiny = Oracle(make_model(Path(scratch) / "model"))
        hybrid = Oracle(make_model(Path(scratch) / "hybrid", "qwen3_5-text"))
        real = Oracle(Path(snapshot_download(SMALL_MODEL, allow_patterns=["*.json"])))
        for name, case in CASES.items():
            oracle = {"real": real, "hybrid": hybrid}.get(name, tiny)
            recorded[name] = oracle.decide(case.schema, case.text, case.temperature)
    recorded["naive"] = {"text": real.write(NAIVE.schema, NAIVE.text)}
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
