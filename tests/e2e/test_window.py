"""The rotating window keeps a real model sound far past it."""

import json
import math
import os
from pathlib import Path
from pydoc_data.topics import topics

from support import SMALL_MODEL, saker_json
from tiny import encode

WINDOW = 256
START = 10 * WINDOW
BLOCK, BLOCKS = 64, 4


def mean_loss(tokens, first, window):
    result = saker_json(
        *("eval", "--model", SMALL_MODEL, "--bits", 4, "--tokens", "-"),
        *("--score-from", first, "--max-context", window),
        stdin=json.dumps(tokens),
    )
    assert result["scored_tokens"] == len(tokens) - first
    return math.log(result["perplexity"])


def long_text():
    """WikiText, or else a chapter of the Python reference."""
    if data := os.environ.get("SAKER_DATA"):
        return Path(data, "wikitext2-test-first-half.txt").read_text(encoding="utf-8")
    return " ".join(topics["specialnames"].split())


def test_perplexity_ten_windows_in_is_that_of_a_fresh_window(small_model_at_4_bits):
    tokens = encode(small_model_at_4_bits, long_text()[:20000])[: START + BLOCK * BLOCKS]
    assert len(tokens) == START + BLOCK * BLOCKS

    rotating = math.exp(mean_loss(tokens, START, WINDOW))
    starts = range(START, len(tokens), BLOCK)
    losses = [mean_loss(tokens[start - WINDOW : start + BLOCK], WINDOW, 0) for start in starts]
    fresh = math.exp(sum(losses) / BLOCKS)
    print(f"perplexity: {rotating:.3f} in the rotating window, {fresh:.3f} after fresh ones")
    assert abs(rotating / fresh - 1) < 0.1
