"""Packed models of format version 1, which every later release must run. They never change."""

import numpy as np
import pytest
from checkpoints import saker_logits
from support import FIXTURES, saker_json
from tiny import encode, make_tiny_model

SAMPLES = FIXTURES / "packed-v1"


@pytest.mark.parametrize("name", ["gguf-mixed", "mlx-mixed"])
def test_repacked_weights_match_their_oracle(name):
    actual = saker_logits(SAMPLES / f"{name}.saker", FIXTURES / name / "tokens.json", "--exact")
    expected = np.fromfile(FIXTURES / name / "logits.f32", "<f4")
    assert np.abs(actual.ravel() - expected).max() < 1e-3


def test_quantized_weights_give_the_logits_that_they_gave():
    tokens = FIXTURES / "llama" / "tokens.json"
    actual = saker_logits(SAMPLES / "quantized.saker", tokens, "--exact")[-8:]
    assert np.abs(actual.ravel() - np.fromfile(SAMPLES / "quantized.f32", "<f4")).max() < 1e-3


def test_the_tokenizer_and_template_are_whole(tmp_path):
    chat = '{"messages": [{"role": "user", "content": "Hi"}]}'
    result = saker_json(
        "tokenize", "--model", SAMPLES / "quantized.saker", "--chat", "-", stdin=chat
    )
    assert result["text"] == "<|start|>user\nHi<|end|><|start|>assistant\n"
    assert result["ids"] == encode(make_tiny_model(tmp_path / "tiny"), result["text"])
