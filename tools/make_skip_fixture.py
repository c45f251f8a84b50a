#!/usr/bin/env python3
"""Writes predictors for some fixtures, and PyTorch's results with them, into tests/fixtures/skip.

NAME.safetensors  a predictor, as PyTorch saves one
NAME.f32          [ROWS, vocabulary]: logits of the rows after the prompt, which skip the span
measures.json     the NCI and the fidelity of each prompt

What the skipped layers compute for those rows is thrown away and replaced by the prediction, so no
cache is needed: their keys and states reach no later layer, and no row of the prompt.
"""

import json
from dataclasses import dataclass
from typing import Any

import torch
from make_fixtures import FIXTURES
from oracles import load_with_transformers
from safetensors.torch import save_file

FOLDER = FIXTURES / "skip"
PROMPT, ROWS, OWN_UNITS = 70, 40, 24


@dataclass
class Case:
    name: str
    model: str
    exit_layer: int
    skip_to: int
    dtype: torch.dtype
    linear_units: bool = False
    metadata: bool = True


CASES = [
    Case("gemma3", "gemma3", 0, 3, torch.float32, metadata=False),
    Case("qwen3_5", "qwen3_5", 1, 4, torch.bfloat16),
    Case("qwen3_5-linear", "qwen3_5", 0, 2, torch.float16, linear_units=True),
]


def make_predictor(case: Case, width: int) -> torch.nn.Module:
    inner = OWN_UNITS + (2 * width if case.linear_units else 0)
    first, second = torch.nn.Linear(width, inner), torch.nn.Linear(inner, width)
    if case.linear_units:
        one = torch.eye(width)
        first.weight[: 2 * width], first.bias[: 2 * width] = torch.cat([one, -one]), 0
        direct = one + second.weight[:, :width]
        second.weight[:, : 2 * width] = torch.cat([direct, -direct], dim=1)
    return torch.nn.Sequential(first, torch.nn.ReLU(), second).to(case.dtype)


def save(case: Case, predictor: torch.nn.Module) -> None:
    tensors = {f"net.layers.{name}": value for name, value in predictor.state_dict().items()}
    span = {"exit_layer": str(case.exit_layer), "skip_to": str(case.skip_to)}
    save_file(tensors, FOLDER / f"{case.name}.safetensors", span if case.metadata else None)


def run(case: Case) -> dict[str, float]:
    model: Any = load_with_transformers(FIXTURES / case.model)
    layers = model.base_model.layers
    predictor = make_predictor(case, model.get_input_embeddings().embedding_dim)
    save(case, predictor)
    predictor.float()
    states: dict[str, torch.Tensor] = {}

    def predict(_: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        states["predicted"] = predictor(inputs[0])

    def bridge(_: Any, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        states["true"] = inputs[0]
        joined = torch.cat([inputs[0][:, :PROMPT], states["predicted"][:, PROMPT:]], dim=1)
        return (joined, *inputs[1:])

    layers[case.exit_layer + 1].register_forward_pre_hook(predict)
    layers[case.skip_to].register_forward_pre_hook(bridge)
    tokens = json.loads((FIXTURES / case.model / "tokens.json").read_text())[: PROMPT + ROWS]
    logits = model(torch.tensor([tokens]), use_cache=False).logits[0, PROMPT:]
    assert len(logits) == ROWS
    logits.numpy().astype("<f4").tofile(FOLDER / f"{case.name}.f32")

    predicted, true = (states[key][0, :PROMPT].double() for key in ("predicted", "true"))
    nci = torch.cosine_similarity(predicted.mean(0), true.mean(0), dim=0)
    fidelity = 2 * (predicted * true).sum(1) / (predicted**2 + true**2).sum(1)
    return {"nci": float(nci), "fidelity": float(fidelity.mean())}


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    measures = {case.name: run(case) for case in CASES}
    (FOLDER / "measures.json").write_text(json.dumps(measures, indent=2) + "\n")


if __name__ == "__main__":
    main()
