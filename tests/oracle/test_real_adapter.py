"""A random adapter on every linear layer of a real model, against peft. Run it by hand:

PYTHONPATH=tools pytest -s tests/oracle
"""

import json

import numpy as np
import torch
from checkpoints import saker_logits
from huggingface_hub import snapshot_download
from oracles import load_with_transformers, run_with_transformers
from peft import LoraConfig, get_peft_model
from support import FIXTURES, SMALL_MODEL

TOKENS = FIXTURES / "smollm2-135m-sample" / "tokens.json"


def test_every_logit_matches(tmp_path):
    original = snapshot_download(SMALL_MODEL, allow_patterns=["*.json", "model.safetensors"])
    torch.manual_seed(0)
    config = LoraConfig(r=16, lora_alpha=8, target_modules="all-linear", init_lora_weights=False)
    model = get_peft_model(load_with_transformers(original), config)
    model.save_pretrained(tmp_path, save_embedding_layers=False)
    expected = run_with_transformers(model, json.loads(TOKENS.read_text()))
    flags = "--exact", "--threads", 1
    error = np.abs(saker_logits(original, TOKENS, *flags, "--adapter", tmp_path) - expected).max()
    effect = np.abs(saker_logits(original, TOKENS, *flags) - expected).max()
    print(f"\nlargest error {error:.1e}, and {effect:.1f} without the adapter")
    assert error < 1e-3 < 1 < effect
