#!/usr/bin/env python3
"""Measures the tiny-agent architecture, and prints JSON. Needs torch; `memory` needs Linux.

    tools/measure_tiny_agent.py make FOLDER           # random weights of moth-112m's shape
    tools/measure_tiny_agent.py train FOLDER TEXT     # a small model, from the text's first 90%
    tools/measure_tiny_agent.py speed FOLDER          # decoding against the measured bandwidth
    tools/measure_tiny_agent.py memory FOLDER         # resident bytes over a whole context
    tools/measure_tiny_agent.py loss FOLDER TEXT      # what 8 bits cost, on the text's end

The last three take moth-112m's own folder as well. SAKER_BUILD names the build folder.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tiny_agent
import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer

BUILD = Path(os.environ.get("SAKER_BUILD", Path(__file__).resolve().parents[1] / "build"))
MOTH = {
    "vocab_size": 32768,
    "d_model": 768,
    "n_layers": 18,
    "n_heads": 12,
    "head_dim": 64,
    "n_kv_heads": 2,
    "kv_group": 4,
    "swa_window": 128,
    "ffn_mult": 4.0,
    "rope_base": 10000.0,
    "max_seq_len": 8192,
    "logit_softcap": 15.0,
    "engram_layers": [1],
    "engram_orders": [2, 3],
    "engram_heads": 8,
    "engram_head_dim": 64,
    "engram_rows_per_head": 262144,
}
SMALL = MOTH | {"vocab_size": 1024, "d_model": 128, "n_layers": 4, "n_heads": 2, "kv_group": 2}
SMALL |= {"n_kv_heads": 1, "swa_window": 32, "engram_heads": 2, "engram_rows_per_head": 1024}
TRAINING_STEPS, TEXTS_A_STEP, TRAINING_LENGTH = 400, 8, 128
SCORED_TOKENS = 1024
ROUNDS, DECODED_TOKENS = 5, 128

Result = dict[str, Any]


def words(program: str, *arguments: object) -> list[str]:
    return [str(BUILD / program), *map(str, arguments)]


def run(program: str, *arguments: object) -> Result:
    return dict(json.loads(subprocess.check_output(words(program, *arguments))))


def make(folder: Path) -> Result:
    tensors = tiny_agent.random_tensors(MOTH)
    tiny_agent.save(MOTH, tensors, folder)
    return {"parameters": sum(tensor.numel() for tensor in tensors.values())}


def split_text(path: Path) -> tuple[str, str]:
    text = path.read_text(encoding="utf-8")
    return text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :]


def train(folder: Path, path: Path) -> Result:
    text, tokenizer = split_text(path)[0], ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([text], vocab_size=SMALL["vocab_size"], show_progress=False)
    texts = torch.tensor(tokenizer.encode(text).ids).unfold(0, TRAINING_LENGTH + 1, 1)
    tensors = tiny_agent.random_tensors(SMALL)
    weights = [tensor.requires_grad_() for tensor in tensors.values() if tensor.is_floating_point()]
    optimizer = torch.optim.AdamW(weights)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, TRAINING_STEPS, pct_start=0.1)
    for _ in range(TRAINING_STEPS):
        batch = texts[torch.randint(len(texts), (TEXTS_A_STEP,))]
        logits = tiny_agent.logits(SMALL, tensors, batch[:, :-1])
        error = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        torch.autograd.backward(error)
        optimizer.step()
        schedule.step()
    tiny_agent.save(SMALL, tensors, folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return {"last_loss": error.item()}


def log_probabilities(folder: Path, tokens: list[int], *flags: object) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as scratch:
        ids, out = Path(scratch, "ids.json"), Path(scratch, "logits.f32")
        ids.write_text(json.dumps(tokens))
        run(
            "saker",
            "eval",
            "--model",
            folder,
            "--tokens",
            ids,
            "--logits-out",
            out,
            "--json",
            *flags,
        )
        return torch.tensor(np.fromfile(out, "<f4")).view(len(tokens), -1).double().log_softmax(-1)


def loss(folder: Path, path: Path) -> Result:
    """Against f32, for 8-bit weights alone and with the 8-bit activations of the default."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = tokenizer.encode(split_text(path)[1]).ids[:SCORED_TOKENS]
    modes = {"f32": ["--exact"], "weights": ["--exact", "--bits", "8"], "default": []}
    found = {mode: log_probabilities(folder, tokens, *flags) for mode, flags in modes.items()}
    exact = found["f32"]
    return {
        mode: {
            "perplexity": math.exp(-ours[range(len(tokens) - 1), tokens[1:]].mean()),
            "kl": (exact.exp() * (exact - ours)).sum(-1).mean().item(),
            "same_top": (ours.argmax(-1) == exact.argmax(-1)).double().mean().item(),
        }
        for mode, ours in found.items()
    }


def bytes_a_token(folder: Path) -> float:
    """All weights but the tables and the embedding, and the keys and values that a step reads."""
    config = json.loads((folder / "config.json").read_text())
    sizes = {module: math.prod(shape) for module, shape in tiny_agent.shapes(config)}
    tables = sum(size for module, size in sizes.items() if module.endswith(".table"))
    packed = run("saker", "info", folder, "--json")["weight_bytes"] - 2 * tables
    weights = packed * (1 - sizes["embed"] / (sum(sizes.values()) - tables))
    layers = config["n_layers"] + math.ceil(config["n_layers"] / config["kv_group"])
    return float(
        weights + layers * 4 * config["n_kv_heads"] * config["head_dim"] * DECODED_TOKENS / 2
    )


def peak_memory(*arguments: object) -> Result:
    """Samples the resident bytes of the checkpoint's file, which has the table, and the rest."""
    peak = {"table": 0, "rest": 0}
    with subprocess.Popen(words("saker", *arguments), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            maps = Path(f"/proc/{child.pid}/smaps").read_text()
            found = re.findall(r"(\S*) *\nSize:(?:.*\n)+?Rss: +(\d+)", maps)
            table = sum(int(size) for file, size in found if file.endswith(".safetensors"))
            now = {"table": table, "rest": sum(int(size) for _, size in found) - table}
            peak = {part: max(peak[part], 1024 * now[part]) for part in peak}
            time.sleep(0.1)
    return peak


def memory(folder: Path) -> Result:
    """While a whole context is read, once the weights are in the cache."""
    run("saker", "bench", "--model", folder, "--prompt-tokens", 0, "--gen-tokens", 0, "--json")
    shape = run("saker", "info", folder, "--json")["shape"]
    length = shape["trained_length"]
    with tempfile.TemporaryDirectory() as scratch:
        ids = Path(scratch, "ids.json")
        ids.write_text(json.dumps(torch.randint(shape["vocabulary"], (length,)).tolist()))
        return peak_memory("eval", "--model", folder, "--tokens", ids, "--score-from", length - 1)


def speed(folder: Path) -> Result:
    """The machine and the model take turns, so that both see the same neighbours."""
    read, bench = bytes_a_token(folder), ["bench", "--model", folder, "--json"]
    rounds = []
    for _ in range(ROUNDS):
        rates = run("saker", *bench, "--gen-tokens", DECODED_TOKENS, "--repeat", 1)
        limits = run("bench/limits", rates["threads"], 1024)
        rates["bandwidth"] = max(limits["read_small_pages"], limits["read_huge_pages"])
        rounds.append(rates | {"share": rates["decode_tps"] * read / rates["bandwidth"]})
    keys = "threads", "prefill_tps", "decode_tps", "bandwidth", "share"
    return {key: statistics.median(rates[key] for rates in rounds) for key in keys} | {
        "bytes_a_token": read,
        "shares": [round(rates["share"], 2) for rates in rounds],
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("action", choices=["make", "train", "speed", "memory", "loss"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("text", type=Path, nargs="?")
    given = parser.parse_args()
    if (given.action in ("train", "loss")) != bool(given.text):
        parser.error("train and loss take a text, and the others do not")
    torch.manual_seed(0)
    if given.text:
        result = (train if given.action == "train" else loss)(given.folder, given.text)
    else:
        result = {"make": make, "speed": speed, "memory": memory}[given.action](given.folder)
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
