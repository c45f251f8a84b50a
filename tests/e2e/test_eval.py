"""`saker eval`, against the same figures worked out with NumPy."""

import json
import os
import random
import resource
import subprocess

import numpy as np
import pytest
from support import FIXTURES, SAKER, saker, saker_error, saker_json
from tiny import CHARACTERS, VOCABULARY, encode, make_tiny_model

MODEL = FIXTURES / "llama"
TOKENS = MODEL / "tokens.json"
TEXT = "".join(random.Random(1).choices("abcdefgh ,.\n", k=110))


def log_probabilities(path):
    logits = np.fromfile(path, "<f4").reshape(-1, VOCABULARY).astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def test_tokens_score_as_the_reference_logits_do():
    tokens = json.loads(TOKENS.read_text())
    losses = -log_probabilities(MODEL / "logits.f32")[np.arange(len(tokens) - 1), tokens[1:]]
    for first in (1, 9):
        flags = ("--exact", "--tokens", TOKENS, "--score-from", first, "--chunk", 5)
        result = saker_json("eval", "--model", MODEL, *flags)
        assert result["perplexity"] == pytest.approx(np.exp(losses[first - 1 :].mean()), rel=1e-3)
        assert (result["kl"], result["top1_agreement"]) == (None, None)


@pytest.mark.parametrize(("bos", "window"), [(False, 32), (True, 33)])
def test_the_second_half_of_each_window_is_scored(tmp_path, bos, window):
    model = make_tiny_model(tmp_path / "tiny", bos=bos)
    out = tmp_path / "logits.f32"

    def predictions(tokens, *flags):
        call = ("eval", "--model", model, "--tokens", "-", "--logits-out", out, *flags)
        saker(*call, stdin=json.dumps(tokens))
        return log_probabilities(out)[window // 2 : -1]

    ids = encode(model, TEXT)
    windows = [ids[start : start + window] for start in (0, window)]
    windows = [[ids[0], *tokens[1:]] if bos else tokens for tokens in windows]
    ours = np.concatenate([predictions(tokens, "--bits", 3) for tokens in windows])
    theirs = np.concatenate([predictions(tokens) for tokens in windows])
    targets = np.concatenate([tokens[window // 2 + 1 :] for tokens in windows])

    result = saker_json(
        *("eval", "--model", model, "--bits", 3, "--against", model, "--text", "-"),
        *("--window", window, "--windows", 2, "--chunk", 7),
        stdin=TEXT.replace("\n", "\r\n").encode("utf-16"),
    )
    rows = np.arange(len(targets))
    assert result["scored_tokens"] == len(targets)
    assert result["perplexity"] == pytest.approx(np.exp(-ours[rows, targets].mean()))
    assert result["against_perplexity"] == pytest.approx(np.exp(-theirs[rows, targets].mean()))
    assert result["kl"] == pytest.approx((np.exp(theirs) * (theirs - ours)).sum(axis=1).mean())
    assert result["kl"] > 0
    assert result["top1_agreement"] == (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean()


def test_a_window_changes_only_the_positions_past_it(tmp_path):
    def logits(*flags):
        out = tmp_path / "logits.f32"
        saker("eval", "--model", MODEL, "--tokens", TOKENS, "--logits-out", out, *flags)
        return log_probabilities(out)

    unbounded, rotating = logits(), logits("--max-context", 12)
    assert (unbounded == rotating).all(axis=1).tolist() == [t < 12 for t in range(len(rotating))]
    assert (rotating == logits("--max-context", 12, "--chunk", 1)).all()
    assert (rotating != logits("--max-context", 12, "--sink-tokens", 0)).any()


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ("[1, 2", "not valid JSON"),
        ("[1, 2] 3", "not valid JSON"),
        ("[]", "not a list of token ids"),
        ('{"ids": [1]}', "not a list of token ids"),
        *[(f"[1, {id_}]", "index 1 is not an id") for id_ in (-1, 101, 2**32 + 1, 1.5, '"1"')],
    ],
)
def test_bad_tokens_are_refused(tokens, cause):
    assert cause in saker_error("eval", "--model", MODEL, "--tokens", "-", stdin=tokens)


def test_what_cannot_be_scored_is_refused(tmp_path):
    model = make_tiny_model(tmp_path / "tiny")
    other = make_tiny_model(tmp_path / "other", CHARACTERS[::-1])
    call = ("eval", "--model", model, "--text")
    assert "110 tokens do not fill one window of 512" in saker_error(*call, "-", stdin=TEXT)
    compared = saker_error(*call, "-", "--window", 32, "--against", other, stdin=TEXT)
    assert "tokenize the text differently" in compared
    assert "Is a directory" in saker_error(*call, tmp_path)


def test_a_failed_write_leaves_the_old_logits(tmp_path):
    out = tmp_path / "logits.f32"
    call = ("eval", "--model", MODEL, "--tokens", TOKENS, "--logits-out", out)
    saker(*call)
    before = out.read_bytes()
    result = subprocess.run(
        [SAKER, *call],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert result.returncode == 1
    assert result.stderr.endswith(b"logits.f32: File too large\n")
    assert (os.listdir(tmp_path), out.read_bytes()) == (["logits.f32"], before)
