#!/usr/bin/env python3
"""Writes the draft logits of the fixtures' MTP heads into tests/fixtures/NAME-mtp.

    tools/make_mtp_fixture.py [NAME...]

A head's decoder layer is run by transformers, as a model of that one layer.

rows.f32    [tokens - 1, vocabulary]: row i reads token i + 1 and the model's state at i
chains.f32  [len(CHAIN_STARTS), CHAIN_LENGTH, vocabulary]: greedy drafts after so many tokens
"""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from make_fixtures import FIXTURES, Settings, chosen_names
from oracles import load_with_transformers
from safetensors.torch import load_file, save_file

CHAIN_STARTS = (2, 3, 40, 64, 65, 130)
CHAIN_LENGTH = 3


@dataclass(frozen=True)
class Head:
    layer: str
    modules: tuple[str, ...]  # the norms of the embedding and the state, the linear, the last norm
    settings: Settings  # that make the model's config one of the head's layer
    gain_offset: int = 0


def next_layer(number: int, **settings: Any) -> Head:
    layer = f"model.layers.{number}."
    modules = ("enorm", "hnorm", "eh_proj", "shared_head.norm")
    return Head(layer, tuple(layer + m for m in modules), {"first_k_dense_replace": 0, **settings})


QWEN = Head(
    "mtp.layers.0.",
    ("mtp.pre_fc_norm_embedding", "mtp.pre_fc_norm_hidden", "mtp.fc", "mtp.norm"),
    {"layer_types": ["full_attention"]},
    gain_offset=1,
)
HEADS = {
    "qwen3_5": QWEN,
    "qwen3_5_moe": QWEN,
    "deepseek_v3": next_layer(2),
    "glm_moe_dsa": next_layer(4, indexer_types=["full"], layer_types=None, mlp_layer_types=None),
}


class Reference:
    def __init__(self, source: Path, head: Head = QWEN) -> None:
        model: Any = load_with_transformers(source)
        self.text_model, self.head = model.base_model, model.get_output_embeddings()
        self.gain_offset = head.gain_offset
        tensors = {name: t.float() for name, t in load_file(source / "model.safetensors").items()}
        self.embedding_norm, self.state_norm, self.linear, final_norm = (
            tensors.pop(f"{module}.weight") for module in head.modules
        )
        own = {
            name.replace(head.layer, "model.layers.0."): tensor
            for name, tensor in tensors.items()
            if name.startswith(head.layer)
        }
        own["model.norm.weight"] = final_norm
        own["model.embed_tokens.weight"] = self.text_model.get_input_embeddings().weight.clone()
        own["lm_head.weight"] = self.head.weight.clone()
        config = self.text_model.config.to_dict() | head.settings | {"num_hidden_layers": 1}
        with tempfile.TemporaryDirectory() as name:
            save_file(own, Path(name) / "model.safetensors", metadata={"format": "pt"})
            (Path(name) / "config.json").write_text(json.dumps(config))
            self.layer = load_with_transformers(Path(name)).base_model

    def normalize(self, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        epsilon = self.text_model.config.rms_norm_eps
        return torch.nn.functional.rms_norm(x, weight.shape, self.gain_offset + weight, epsilon)

    def final_states(self, tokens: list[int]) -> torch.Tensor:
        states: torch.Tensor = self.text_model(torch.tensor([tokens])).last_hidden_state[0]
        return states

    def run(self, next_tokens: list[int], states: torch.Tensor) -> torch.Tensor:
        """The head's own states, after its final norm."""
        embeddings = self.text_model.get_input_embeddings()(torch.tensor(next_tokens))
        halves = (
            self.normalize(embeddings, self.embedding_norm),
            self.normalize(states, self.state_norm),
        )
        mixed = torch.cat(halves, dim=-1) @ self.linear.T
        own: torch.Tensor = self.layer(inputs_embeds=mixed[None]).last_hidden_state[0]
        return own

    def rows(self, tokens: list[int]) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.run(tokens[1:], self.final_states(tokens[:-1])))
        return logits

    def chain(self, tokens: list[int]) -> torch.Tensor:
        next_tokens, states, logits = tokens[1:], self.final_states(tokens[:-1]), []
        for _ in range(CHAIN_LENGTH):
            own = self.run(next_tokens, states)[-1]
            logits.append(self.head(own))
            next_tokens.append(int(logits[-1].argmax()))
            states = torch.cat([states, own[None]])
        return torch.stack(logits)


def write_drafts(name: str) -> None:
    reference = Reference(FIXTURES / name, HEADS[name])
    tokens = json.loads((FIXTURES / name / "tokens.json").read_text())
    rows = reference.rows(tokens)
    chains = torch.stack([reference.chain(tokens[:count]) for count in CHAIN_STARTS])
    folder = FIXTURES / f"{name}-mtp"
    folder.mkdir(exist_ok=True)
    rows.numpy().astype("<f4").tofile(folder / "rows.f32")
    chains.numpy().astype("<f4").tofile(folder / "chains.f32")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for chosen in chosen_names(list(HEADS)):
        write_drafts(chosen)
