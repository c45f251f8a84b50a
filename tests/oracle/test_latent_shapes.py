"""Latent attention with the published sizes of a head, against transformers. Needs torch:

PYTHONPATH=tools pytest -s tests/oracle/test_latent_shapes.py
"""

import json
import random

import numpy as np
import pytest
import torch
from checkpoints import saker_logits
from make_fixtures import VOCABULARY, shape
from make_latent_fixtures import experts, write_floats
from oracles import transformers_logits

SMALL = shape(256, 128, 8, 8, num_hidden_layers=2, q_lora_rank=192, max_position_embeddings=4096)
CASES = {
    "glm_moe_dsa": (SMALL | experts(16, 4, 32) | {"indexer_types": ["full", "shared"]}, 2200),
    "deepseek_v3": (SMALL | experts(256, 8, 16, groups=(8, 4)), 300),
}


@pytest.mark.parametrize("family", CASES)
def test_both_forms_match(family, tmp_path):
    settings, count = CASES[family]
    torch.manual_seed(0)
    write_floats(family, settings, tmp_path)
    tokens = random.Random(0).choices(range(VOCABULARY), k=count)
    (tmp_path / "tokens.json").write_text(json.dumps(tokens))
    expected = transformers_logits(tmp_path, tokens)
    for form in "absorbed", "rebuilt":
        actual = saker_logits(
            tmp_path, tmp_path / "tokens.json", "--exact", "--mla", form, "--threads", 1
        )
        error = np.abs(actual - expected).max()
        print(f"\n{family}, {form}: largest error {error:.1e} over {count} tokens")
        assert error < 1e-3
