"""Drafters through `run`, `chat` and `serve`. The replies are those of plain decoding."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import Server
from support import FIXTURES, ROOT, SAKER, saker, saker_error, saker_json
from tiny import CHARACTERS, make_tiny_model

REPLY = ("--max-tokens", 60, "--ignore-eos", "--threads", 1)
PROMPT = "".join(CHARACTERS[:95])  # whatever the reply writes has occurred
NGRAM = ("--ngram", "--ngram-n", 1)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("speculation") / "tiny")


def essence(reply):
    return reply["text"], reply["tokens"], reply["finish_reason"]


@pytest.mark.parametrize("more", [(), ("--temp", 0.9, "--seed", 3, "--max-context", 24)])
def test_run_gives_the_same_reply_and_counts_its_drafts(tiny, more):
    call = ("run", "--model", tiny, "--prompt", PROMPT, *REPLY, *more)
    plain = saker_json(*call)
    assert (plain["drafted"], plain["accepted"]) == (0, 0)
    other = ("--draft-model", FIXTURES / "qwen3")
    for drafter in NGRAM, ("--draft-model", tiny, "--ngram-k", 2), (*NGRAM, *other):
        result = saker(*call, *drafter, "--json")
        reply = json.loads(result.stdout)
        assert essence(reply) == essence(plain)
        assert reply["drafted"] >= max(reply["accepted"], 1)
        assert reply["steps"] + reply["accepted"] == plain["steps"]
        assert f"drafts: {reply['accepted']} of {reply['drafted']} tokens" in result.stderr
    assert saker(*call, *NGRAM).stdout == plain["text"] + "\n"


def test_an_mtp_head_drafts(tiny):
    model = ("--model", FIXTURES / "qwen3_5", "--tokenizer", tiny / "tokenizer.json")
    call = ("run", *model, "--raw", "--prompt", "a b", *REPLY)
    reply = saker_json(*call, "--mtp")
    assert essence(reply) == essence(saker_json(*call))
    assert reply["drafted"] > 0
    for other, has_head in ("qwen3_5-gguf/model.gguf", True), ("qwen3_5-mlx", False):
        assert saker_json("info", FIXTURES / other)["capabilities"]["mtp"] == has_head


def test_chat_keeps_its_state_and_resumes_without_the_drafter(tiny, tmp_path):
    def chat(lines, *flags):
        output = saker("chat", "--model", tiny, "--json", *REPLY, *flags, stdin=lines).stdout
        replies = map(json.loads, output.splitlines())
        return [(*essence(reply), reply["cached_tokens"]) for reply in replies]

    resume, drafter = ("--resume", tmp_path / "chat.json"), ("--draft-model", tiny)
    turns = chat("one\ntwo\n", *resume, *drafter) + chat("three\n", *resume)
    turns += chat("four\n", *resume, *drafter)
    assert turns == chat("one\ntwo\nthree\nfour\n")


def test_a_draft_model_of_another_vocabulary_is_refused(tiny, tmp_path):
    call = ("run", "--model", tiny, "--prompt", "a", "--draft-model")
    swapped = make_tiny_model(tmp_path / "swapped", pieces=CHARACTERS[::-1])
    line = saker_error(*call, swapped)
    assert f"{swapped}: a draft model must have the model's vocabulary" in line
    assert "spell token 3 differently" in line
    line = saker_error(*call, FIXTURES / "gguf-mixed" / "model.gguf")
    assert re.search(r"vocabulary: it has \d+ tokens, and the model 101", line)
    assert "absent" in saker_error(*call, tmp_path / "absent")


def test_padding_is_no_part_of_a_vocabulary(tiny, tmp_path):
    padded = make_tiny_model(tmp_path / "padded", pieces=[*CHARACTERS[:-1], "[PAD100]"])
    short = make_tiny_model(tmp_path / "short")
    tokenizer = json.loads((short / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"].popitem()
    (short / "tokenizer.json").write_text(json.dumps(tokenizer))
    call = ("run", "--prompt", "a", *REPLY, "--draft-model", padded, "--model")
    assert saker_json(*call, short)["drafted"] > 0
    assert "it has 100 tokens, and the model 101" in saker_error(*call, tiny)


def test_wrong_flags(tiny):
    call = ("run", "--model", tiny, "--prompt", "a", "--max-tokens", 1)
    assert "no MTP head" in saker_error(*call, "--mtp")
    assert "--mtp cannot" in saker_error(*call, "--mtp", "--draft-model", tiny, status=2)
    assert "from 1 to 64" in saker_error(*call, "--ngram", "--ngram-k", 0, status=2)
    assert "--ngram-n has no effect" in saker(*call, "--ngram-n", 2).stderr


def test_the_server_drafts_for_all_requests_and_reports_it(tiny):
    def ask(server, seed):
        body = {"query": PROMPT, "max_tokens": 40, "ignore_eos": True, "seed": seed}
        body |= {"temperature": seed % 2, "logprobs": True, "top_logprobs": 2}
        return server.post("/v1/chat/completions", body).json

    with Server(tiny) as plain, Server(tiny, *NGRAM, "--draft-model", tiny) as server:
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda seed: ask(server, seed), range(4)))
        for seed, reply in enumerate(replies):
            assert reply["choices"] == ask(plain, seed)["choices"]
            timings, details = reply["timings"], reply["usage"]["completion_tokens_details"]
            assert details["accepted_prediction_tokens"] == timings["draft_n_accepted"]
            wrong = details["rejected_prediction_tokens"]
            assert timings["draft_n"] == timings["draft_n_accepted"] + wrong
        for metric, field in ("drafted", "draft_n"), ("accepted", "draft_n_accepted"):
            total = sum(reply["timings"][field] for reply in replies)
            assert server.metric(f"saker_{metric}_tokens_total") == total
        assert plain.metric("saker_drafted_tokens_total") == 0


def test_the_benchmark_runs(tiny):
    flags = ["--saker", SAKER, "--model", tiny, "--draft-model", tiny, "--ignore-eos"]
    flags += ["--prompts", "prose", "--tokens", "20", "--rounds", "2", "--threads", "1"]
    command = [sys.executable, "-m", "bench.speculation", *flags]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "| 1.00x (1.00 to 1.00) | 19 | 19 | 0 of 0 |" in table
    assert "| prose | draft model |" in table
