#!/usr/bin/env python3
"""Writes tests/fixtures: tiny random checkpoints, each with its oracle's logits.

    tools/make_fixtures.py [NAME...]

Beside each checkpoint lie tokens.json and logits.f32 (little-endian, [tokens, vocabulary]).
Needs torch, transformers, mlx and mlx-lm, and for the GGUF fixture what llama_cpp_tools.py names.
"""

import argparse
import json
import random
import shutil
import tempfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import llama_cpp_tools
import numpy as np
import sentencepiece
import torch
from huggingface_hub import snapshot_download
from mlx_lm.convert import convert
from oracles import Logits, gguf_logits, mlx_logits, transformers_logits
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

FIXTURES = Path(__file__).resolve().parents[1] / "tests" / "fixtures"
VOCABULARY = 101
TOKEN_COUNT = 150

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_SAMPLE = "smollm2-135m-sample"
REAL_TOKEN_COUNT = 256
REAL_TEXT = """\
The saker is a large falcon of open grassland. It breeds from central Europe to western China, \
and most birds move south for the winter. Unlike the peregrine, which dives from a height, it \
often hunts in level flight close to the ground, where it takes ground squirrels and small birds. \
It builds no nest of its own, but lays three to six eggs in one that another bird has left.

def mean(values: list[float]) -> float:
    if not values:
        raise ValueError("no values")
    return sum(values) / len(values)

Q: A train covers 180 km in 2 hours and 15 minutes. What is its average speed?
A: 180 / 2.25 = 80 km/h.

Le faucon sacre vit dans les steppes. Der Sakerfalke jagt dicht über dem Boden. 猎隼生活在草原上。

{"name": "saker", "wingspan_cm": [97, 126], "migrates": true}
"""

Settings = dict[str, Any]


@dataclass(frozen=True)
class Fixture:
    family: str
    dtype: str
    shape: Settings
    rope: Settings = field(default_factory=lambda: {"rope_type": "default", "rope_theta": 5000.0})
    tied: bool = False
    stores_tied_head: bool = False
    old_rope_keys: bool = False  # rope_theta and rope_scaling, in place of rope_parameters
    vocabulary: int = VOCABULARY
    shard_size: str = "1GB"
    mlx: Settings | None = None  # arguments of mlx_lm.convert


def shape(width: int, mlp_width: int, heads: int, kv_heads: int, **more: Any) -> Settings:
    return {
        "hidden_size": width,
        "intermediate_size": mlp_width,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        **more,
    }


def mlx_fixture(
    family: str, dtype: str, sizes: Settings, bits: int, group: int, tied: bool, **more: Any
) -> Fixture:
    arguments = {"q_bits": bits, "q_group_size": group, **more}
    return Fixture(family, dtype, sizes, tied=tied, old_rope_keys=True, mlx=arguments)


def mixed_recipe(path: str, _module: object) -> bool | Settings:
    """Every width and group size in one file, and two modules left as floats."""
    if path in ("model.layers.0.self_attn.k_proj", "model.layers.1.mlp.up_proj"):
        return False
    overrides = {
        "model.embed_tokens": (8, 32),
        "model.layers.0.self_attn.v_proj": (6, 128),
        "model.layers.0.mlp.gate_proj": (3, 32),
        "model.layers.1.self_attn.q_proj": (2, 64),
        "model.layers.1.mlp.down_proj": (5, 128),
        "lm_head": (6, 64),
    }
    if path not in overrides:
        return True
    bits, group = overrides[path]
    return {"bits": bits, "group_size": group, "mode": "affine"}


# The original lengths lie well inside the token count, so that each kind of scaling matters.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 2000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN_ROPE = {
    "rope_type": "yarn",
    "rope_theta": 1000.0,
    "factor": 4.0,
    "original_max_position_embeddings": 128,
}
LINEAR_ROPE = {"rope_type": "linear", "rope_theta": 500.0, "factor": 2.5}

ALL = {
    "llama": Fixture(
        "llama", "bfloat16", shape(72, 100, 6, 2, head_dim=24), LLAMA3_ROPE, shard_size="80KB"
    ),
    "llama-bias": Fixture(
        "llama",
        "float32",
        shape(60, 83, 3, 3, attention_bias=True, mlp_bias=True),
        LINEAR_ROPE,
        tied=True,
        stores_tied_head=True,
        old_rope_keys=True,
    ),
    "qwen2": Fixture("qwen2", "float16", shape(120, 76, 5, 1), YARN_ROPE, tied=True),
    "qwen3": Fixture("qwen3", "bfloat16", shape(88, 140, 4, 2, head_dim=40)),
    "mlx-2": mlx_fixture("llama", "float16", shape(96, 160, 4, 2), 2, 32, tied=False),
    "mlx-3": mlx_fixture("qwen3", "bfloat16", shape(128, 128, 4, 1, head_dim=32), 3, 128, True),
    "mlx-4": mlx_fixture("qwen2", "float16", shape(128, 192, 2, 1), 4, 64, tied=True),
    "mlx-5": mlx_fixture("llama", "float32", shape(96, 96, 4, 1), 5, 32, tied=True),
    # The group does not divide this MLP's width, so the converter leaves down_proj as floats.
    "mlx-6": mlx_fixture("qwen3", "bfloat16", shape(64, 104, 4, 2, head_dim=48), 6, 64, False),
    "mlx-8": mlx_fixture("llama", "float32", shape(128, 128, 4, 1), 8, 128, tied=False),
    "mlx-mixed": mlx_fixture(
        "llama", "bfloat16", shape(128, 128, 4, 2), 4, 64, False, quant_predicate=mixed_recipe
    ),
}

GGUF_MIXED = "gguf-mixed"
GGUF_SOURCE = Fixture("llama", "float32", shape(256, 512, 4, 1), LLAMA3_ROPE, vocabulary=421)
GGUF_TOKEN_COUNT = 80
GGUF_TYPES = {
    "blk.0.attn_q": "Q4_0",
    "blk.0.attn_k": "Q8_0",
    "blk.0.attn_v": "Q5_1",
    "blk.0.attn_output": "Q4_1",
    "blk.0.ffn_gate": "Q2_K",
    "blk.0.ffn_up": "Q3_K",
    "blk.0.ffn_down": "Q4_K",
    "blk.1.attn_q": "Q5_K",
    "blk.1.attn_k": "F16",
    "blk.1.attn_v": "BF16",
    "blk.1.attn_output": "Q5_0",
    "blk.1.ffn_gate": "IQ4_NL",
    "blk.1.ffn_up": "Q6_K",
    "blk.1.ffn_down": "IQ4_XS",
}


def randomize(model: torch.nn.Module) -> None:
    """Gives each layer an effect of about the residual's size, so that an error anywhere shows."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("norm.weight"):
                parameter.uniform_(0.5, 1.5)
            elif name.endswith("bias"):
                parameter.normal_(0, 0.3)
            else:
                parameter.normal_(0, 1.2 / parameter.shape[1] ** 0.5)


def edit_json(path: Path, edit: Callable[[Settings], None]) -> None:
    settings = json.loads(path.read_text())
    edit(settings)
    path.write_text(json.dumps(settings, indent=2, sort_keys=True) + "\n")


def use_old_rope_keys(config: Settings) -> None:
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    kind = rope.pop("rope_type")
    config["rope_scaling"] = None if kind == "default" else {"type": kind, **rope}


def write_floats(fixture: Fixture, folder: Path) -> None:
    config = AutoConfig.for_model(
        fixture.family,
        vocab_size=fixture.vocabulary,
        num_hidden_layers=2,
        max_position_embeddings=512,
        rms_norm_eps=1e-3,  # large enough that a wrong one shows
        rope_parameters=dict(fixture.rope),
        tie_word_embeddings=fixture.tied,
        bos_token_id=1,
        eos_token_id=2,
        **fixture.shape,
    )
    model = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    randomize(model)
    model.to(getattr(torch, fixture.dtype))
    model.save_pretrained(folder, max_shard_size=fixture.shard_size)
    if fixture.old_rope_keys:
        edit_json(folder / "config.json", use_old_rope_keys)
    if fixture.stores_tied_head:
        tensors = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
        save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def convert_to_mlx(source: Path, folder: Path, dtype: str, arguments: Settings) -> None:
    # The converter insists on a tokenizer, which the fixture does not keep.
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "c": 2}, []))
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="c")  # type: ignore[no-untyped-call]
    wrapped.save_pretrained(source)
    convert(str(source), str(folder), quantize=True, dtype=dtype, **arguments)
    for path in folder.iterdir():
        if not path.name.startswith(("model.", "config.")):
            path.unlink()


def write_mlx(fixture: Fixture, arguments: Settings, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as source:
        write_floats(fixture, Path(source))
        convert_to_mlx(Path(source), folder, fixture.dtype, arguments)


def write_expected(folder: Path, tokens: list[int], logits: Logits) -> None:
    (folder / "tokens.json").write_text(json.dumps(tokens) + "\n")
    logits.astype("<f4").tofile(folder / "logits.f32")


def write_fixture(name: str, folder: Path) -> None:
    fixture = ALL[name]
    seed = zlib.crc32(name.encode())
    torch.manual_seed(seed)
    tokens = [*random.Random(seed).choices(range(VOCABULARY), k=TOKEN_COUNT - 2), 0, VOCABULARY - 1]
    if fixture.mlx:
        write_mlx(fixture, fixture.mlx, folder)
        write_expected(folder, tokens, mlx_logits(folder, tokens))
    else:
        write_floats(fixture, folder)
        write_expected(folder, tokens, transformers_logits(folder, tokens))


def write_sentencepiece(folder: Path, vocabulary: int) -> None:
    """For llama.cpp's converter, which refuses a BPE vocabulary that is new to it."""
    with (folder / "tokenizer.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(REAL_TEXT.splitlines()),
            model_writer=file,
            model_type="bpe",
            vocab_size=vocabulary,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            minloglevel=2,
        )


def write_gguf_source(fixture: Fixture, folder: Path) -> None:
    write_floats(fixture, folder)
    write_sentencepiece(folder, fixture.vocabulary)


def write_gguf_mixed(folder: Path) -> None:
    """A file from llama.cpp's own tools, with every type in it. sample.json holds a text, and the
    ids that SentencePiece gives it."""
    torch.manual_seed(0)
    tokens = random.Random(0).choices(range(GGUF_SOURCE.vocabulary), k=GGUF_TOKEN_COUNT)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        source, file = Path(name), folder / "model.gguf"
        write_gguf_source(GGUF_SOURCE, source)
        llama_cpp_tools.convert(source, source / "f32.gguf")
        llama_cpp_tools.quantize(source / "f32.gguf", file, "Q4_K_M", overrides=GGUF_TYPES)
        write_expected(folder, tokens, gguf_logits(file, source, tokens))
        pieces = sentencepiece.SentencePieceProcessor(str(source / "tokenizer.model"))
        text = "  Ünseen 🦙       words\t" + REAL_TEXT
        sample = {"text": text, "ids": pieces.encode(text, add_bos=True)}
        (folder / "sample.json").write_text(json.dumps(sample) + "\n")


def write_real_sample(folder: Path) -> None:
    """Keeps 32 of each row's logits: the 8 highest and 24 at random. ids.i32 says which."""
    model = Path(snapshot_download(REAL_MODEL, allow_patterns=["*.json", "model.safetensors"]))
    tokenizer: Any = AutoTokenizer.from_pretrained(model)
    tokens = tokenizer.encode(REAL_TEXT * 2)[:REAL_TOKEN_COUNT]
    logits = transformers_logits(model, tokens)
    others = np.random.default_rng(0).integers(logits.shape[1], size=(len(tokens), 24))
    ids = np.hstack([np.argsort(-logits)[:, :8], others])
    folder.mkdir(parents=True)
    ids.astype("<i4").tofile(folder / "ids.i32")
    write_expected(folder, tokens, np.take_along_axis(logits, ids, axis=1))


def chosen_names(known: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(description="Writes the test fixtures.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no fixture is named {', '.join(sorted(unknown))}")
    return names


def write_chosen(writers: Mapping[str, Callable[[Path, list[int]], Logits]]) -> None:
    """For other scripts. A writer fills a folder, and returns its oracle's logits of the tokens."""
    for name in chosen_names(list(writers)):
        seed = zlib.crc32(name.encode())
        torch.manual_seed(seed)
        tokens = random.Random(seed).choices(range(VOCABULARY), k=TOKEN_COUNT)
        folder = FIXTURES / name
        shutil.rmtree(folder, ignore_errors=True)
        write_expected(folder, tokens, writers[name](folder, tokens))


def main() -> None:
    for name in chosen_names([*ALL, GGUF_MIXED, REAL_SAMPLE]):
        folder = FIXTURES / name
        shutil.rmtree(folder, ignore_errors=True)
        if name == REAL_SAMPLE:
            write_real_sample(folder)
        elif name == GGUF_MIXED:
            write_gguf_mixed(folder)
        else:
            write_fixture(name, folder)


if __name__ == "__main__":
    main()
