"""The reference implementations that Saker's logits are compared with. Needs torch and MLX."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import gguf
import numpy as np
import tiny_agent
import torch
from mlx import core as mx
from mlx_lm.utils import load_model
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM, PreTrainedModel

Logits = NDArray[np.float32]  # [tokens, vocabulary]

os.environ["MLX_DISABLE_COMPILE"] = "1"


def load_with_transformers(folder: Path) -> PreTrainedModel:
    model: PreTrainedModel = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    return model


def run_with_transformers(model: PreTrainedModel, tokens: Sequence[int]) -> Logits:
    with torch.no_grad():
        return np.array(model(torch.tensor([tokens])).logits[0].numpy(), dtype=np.float32)


def transformers_logits(folder: Path, tokens: Sequence[int]) -> Logits:
    return run_with_transformers(load_with_transformers(folder), tokens)


def gguf_logits(file: Path, original: Path, tokens: Sequence[int]) -> Logits:
    """Runs the model that `file` was made from, with the weights that `gguf` dequantizes."""
    model = load_with_transformers(original)
    config = model.config
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    family = gguf.MODEL_ARCH[config.model_type.upper()]
    names = gguf.get_tensor_name_map(family, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        tensor = stored[str(names.get_name(name, (".weight", ".bias")))]
        values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        if config.model_type == "llama" and re.search(r"\.[qk]_proj\.", name):
            pairs = values.reshape(len(values) // config.head_dim, config.head_dim // 2, 2, -1)
            values = pairs.transpose(1, 2)
        parameter.data = values.reshape(parameter.shape)
    return run_with_transformers(model, tokens)


def tiny_agent_logits(folder: Path, tokens: Sequence[int]) -> Logits:
    logits = tiny_agent.logits(*tiny_agent.load(folder), torch.tensor([tokens]))
    return np.array(logits[0].numpy(), dtype=np.float32)


def mlx_logits(folder: Path, tokens: Sequence[int]) -> Logits:
    model = load_model(folder)[0]
    model.set_dtype(mx.float32)  # the codes stay as they are
    return np.array(model(mx.array([list(tokens)]))[0], dtype=np.float32)
