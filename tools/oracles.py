"""The reference implementations that Saker's logits are compared with. Needs torch and MLX."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from mlx import core as mx
from mlx_lm.utils import load_model
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM

Logits = NDArray[np.float32]  # [tokens, vocabulary]

os.environ["MLX_DISABLE_COMPILE"] = "1"


def transformers_logits(folder: Path, tokens: Sequence[int]) -> Logits:
    model = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    with torch.no_grad():
        return np.array(model(torch.tensor([tokens])).logits[0].numpy(), dtype=np.float32)


def mlx_logits(folder: Path, tokens: Sequence[int]) -> Logits:
    model = load_model(folder)[0]
    model.set_dtype(mx.float32)  # the codes stay as they are
    return np.array(model(mx.array([list(tokens)]))[0], dtype=np.float32)
