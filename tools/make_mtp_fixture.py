#!/usr/bin/env python3
"""Writes the draft logits of the qwen3_5 fixture's MTP head into tests/fixtures/qwen3_5-mtp.

transformers has no such head, so it is put together here from that library's own layers.

rows.f32    [tokens - 1, vocabulary]: row i reads token i + 1 and the model's state at i
chains.f32  [len(CHAIN_STARTS), CHAIN_LENGTH, vocabulary]: greedy drafts after so many tokens
"""

import copy
import json
from pathlib import Path
from typing import Any

import torch
from make_fixtures import FIXTURES
from oracles import load_with_transformers
from safetensors.torch import load_file
from transformers import AutoModel

SOURCE = FIXTURES / "qwen3_5"
CHAIN_STARTS = (2, 3, 40, 64, 65, 130)
CHAIN_LENGTH = 3


class Reference:
    def __init__(self, source: Path) -> None:
        model: Any = load_with_transformers(source)
        self.text_model, self.head = model.base_model, model.get_output_embeddings()
        self.weights = {
            name.removeprefix("mtp."): tensor.float()
            for name, tensor in load_file(source / "model.safetensors").items()
            if name.startswith("mtp.")
        }
        config = copy.deepcopy(self.text_model.config)
        config.num_hidden_layers, config.layer_types = 1, ["full_attention"]
        self.epsilon = config.rms_norm_eps
        self.layer = AutoModel.from_config(config).float()  # type: ignore[no-untyped-call]
        missing = self.layer.load_state_dict(self.weights, strict=False).missing_keys
        assert missing == ["embed_tokens.weight"], missing

    def normalize(self, x: torch.Tensor, module: str) -> torch.Tensor:
        gains = 1 + self.weights[f"{module}.weight"]
        return torch.nn.functional.rms_norm(x, gains.shape, gains, self.epsilon)

    def final_states(self, tokens: list[int]) -> torch.Tensor:
        states: torch.Tensor = self.text_model(torch.tensor([tokens])).last_hidden_state[0]
        return states

    def run(self, next_tokens: list[int], states: torch.Tensor) -> torch.Tensor:
        """The head's own states, after its final norm."""
        embeddings = self.text_model.get_input_embeddings()(torch.tensor(next_tokens))
        halves = (
            self.normalize(embeddings, "pre_fc_norm_embedding"),
            self.normalize(states, "pre_fc_norm_hidden"),
        )
        mixed = torch.cat(halves, dim=-1) @ self.weights["fc.weight"].T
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


def main() -> None:
    torch.set_grad_enabled(False)
    reference = Reference(SOURCE)
    tokens = json.loads((SOURCE / "tokens.json").read_text())
    rows = reference.rows(tokens)
    chains = torch.stack([reference.chain(tokens[:count]) for count in CHAIN_STARTS])
    folder = FIXTURES / "qwen3_5-mtp"
    folder.mkdir(exist_ok=True)
    rows.numpy().astype("<f4").tofile(folder / "rows.f32")
    chains.numpy().astype("<f4").tofile(folder / "chains.f32")


if __name__ == "__main__":
    main()
