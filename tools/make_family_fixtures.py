#!/usr/bin/env python3
"""Writes the fixtures of the families with sliding layers, as make_fixtures.py does the others.

tools/make_family_fixtures.py [NAME...]
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tiny_agent
from make_fixtures import (
    VOCABULARY,
    Settings,
    convert_to_mlx,
    edit_json,
    randomize,
    shape,
    write_chosen,
)
from oracles import Logits, mlx_logits, tiny_agent_logits, transformers_logits
from transformers import AutoConfig, AutoModelForCausalLM

# Every window is well inside the token count, and no multiple of a page or a vector.
COMMON = {"vocab_size": VOCABULARY, "max_position_embeddings": 512, "rms_norm_eps": 1e-3}
GEMMA3 = (
    COMMON
    | shape(56, 76, 4, 2, head_dim=24)
    | {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention"] * 2 + ["full_attention", "sliding_attention"],
        "sliding_window": 37,
        "query_pre_attn_scalar": 24,
        "final_logit_softcapping": 4.0,
        "rope_parameters": {
            "full_attention": {"rope_type": "linear", "rope_theta": 4000.0, "factor": 3.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": 150.0},
        },
    }
)
# In the keys of the published configs, which mlx-lm needs too.
OLD_GEMMA3 = (
    COMMON
    | shape(64, 96, 2, 1, head_dim=32)
    | {
        "model_type": "gemma3_text",
        "num_hidden_layers": 2,
        "sliding_window_pattern": 2,
        "sliding_window": 70,
        "query_pre_attn_scalar": 50,
        "rope_theta": 3000.0,
        "rope_local_base_freq": 200.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    }
)
VISION = shape(8, 8, 1, 1, num_hidden_layers=1, image_size=4, patch_size=2, vision_use_head=False)
MISTRAL = COMMON | shape(48, 68, 4, 1, head_dim=20, num_hidden_layers=2, sliding_window=21)
QWEN = (
    COMMON
    | shape(40, 52, 2, 1, head_dim=20, num_hidden_layers=3)
    | {
        "use_sliding_window": True,
        "sliding_window": 29,
        "max_window_layers": 1,
    }
)
TINY_AGENT = {
    "vocab_size": VOCABULARY,
    "d_model": 40,
    "n_layers": 5,
    "n_heads": 4,
    "head_dim": 12,
    "n_kv_heads": 2,
    "kv_group": 3,
    "swa_window": 19,
    "ffn_mult": 3.5,
    "rope_base": 700.0,
    "max_seq_len": 512,
    "logit_softcap": 5.0,
    "engram_layers": [1, 4],
    "engram_orders": [2, 4],
    "engram_heads": 3,
    "engram_head_dim": 10,
    "engram_rows_per_head": 47,
}


def write_model(family: str, settings: Settings, folder: Path) -> None:
    config = AutoConfig.for_model(family, **settings)
    model: Any = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    randomize(model.model.language_model if "vision_config" in settings else model)
    for name, parameter in model.named_parameters():
        if family.startswith("gemma3") and name.endswith("norm.weight"):
            parameter.data -= 1
    model.bfloat16().save_pretrained(folder)
    (folder / "generation_config.json").unlink()


def write_multimodal(folder: Path) -> None:
    parts = {"text_config": dict(OLD_GEMMA3), "vision_config": VISION, "mm_tokens_per_image": 4}
    write_model("gemma3", parts, folder)
    old_keys = {"text_config": OLD_GEMMA3, "vocab_size": VOCABULARY}
    edit_json(folder / "config.json", lambda config: config.update(old_keys))


def write_mlx(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as source:
        write_multimodal(Path(source))
        convert_to_mlx(Path(source), folder, "bfloat16", {"q_bits": 4, "q_group_size": 32})


def write_tiny_agent(folder: Path) -> None:
    tiny_agent.save(TINY_AGENT, tiny_agent.random_tensors(TINY_AGENT), folder)


ALL: dict[str, tuple[Callable[[Path], None], Callable[[Path, list[int]], Logits]]] = {
    "gemma3": (partial(write_model, "gemma3_text", GEMMA3), transformers_logits),
    "gemma3-vision": (write_multimodal, transformers_logits),
    "gemma3-mlx": (write_mlx, mlx_logits),
    "mistral": (partial(write_model, "mistral", MISTRAL), transformers_logits),
    "qwen3-sliding": (partial(write_model, "qwen3", QWEN), transformers_logits),
    "tiny-agent": (write_tiny_agent, tiny_agent_logits),
}


def write(name: str, folder: Path, tokens: list[int]) -> Logits:
    write_checkpoint, oracle = ALL[name]
    write_checkpoint(folder)
    return oracle(folder, tokens)


if __name__ == "__main__":
    write_chosen({name: partial(write, name) for name in ALL})
