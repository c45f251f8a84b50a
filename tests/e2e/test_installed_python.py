"""The Python package, against the command."""

import enum
import gc
import importlib
import json
import math
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import pandas as pd
import profiles
import pytest
from pydantic import BaseModel, Field
from support import FIXTURES, saker_json
from support import saker as command
from tables import ADDED, SCHEMA, Decide
from tiny import CONTROL_TOKENS, encode, make_tiny_model
from wire_support import AGENT_CHAT, PIECES, token_of

ENDLESS = {"max_tokens": 0, "ignore_eos": True}
HELLO = [{"role": "user", "content": "Hello"}]


class Team(enum.Enum):
    BILLING = "billing"
    TECHNICAL = "technical"


class Ticket(BaseModel):
    urgent: bool = Field(description="Needs an answer today")
    team: Team = Field(description="Who handles it")
    level: Literal[1, 2] | None = Field(alias="Level")


@pytest.fixture(scope="module")
def saker(installed):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(installed.parents[1])
        yield importlib.import_module("saker")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Decide(tmp_path_factory.mktemp("python")).model


@pytest.fixture(scope="module")
def model(saker, folder):
    return saker.load(folder, threads=1)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"raw": True}, ["--raw"]),
        ({"system": "Be brief", "stop": "e"}, ["--system", "Be brief", "--stop", "e"]),
        ({"temperature": 1.5, "seed": 7, "top_k": 9}, ["--temp", 1.5, "--seed", 7, "--top-k", 9]),
        ({"banned_phrases": ["a", "e"], "ngram": 3}, ["--ban", "a", "--ban", "e", "--ngram"]),
    ],
)
def test_a_reply_is_the_commands(model, folder, options, flags):
    reply = model.generate("Hello", max_tokens=30, **options)
    expected = saker_json("run", "--model", folder, "--prompt", "Hello", "--max-tokens", 30, *flags)
    for name in "text", "tokens", "finish_reason", "prompt_tokens":
        assert getattr(reply, name) == expected[name]
    assert reply.prefill_seconds > 0


def test_a_reply_exits_early_as_the_commands_does(saker, tmp_path):
    hybrid = make_tiny_model(tmp_path / "hybrid", fixture="qwen3_5")
    predictor = FIXTURES / "skip" / "fitted-v1.safetensors"
    skipping = saker.load(hybrid, threads=1)
    skipping.exit_early(predictor, "lossy")
    reply = skipping.generate("Hello", max_tokens=9)
    flags = ["--max-tokens", 9, "--skip", predictor, "--skip-mode", "lossy"]
    expected = saker_json("run", "--model", hybrid, "--prompt", "Hello", *flags)
    assert expected["mode"] == "early"
    for name in "tokens", "mode", "nci", "fidelity", "saved_layers":
        assert getattr(reply, name) == expected[name]


def test_a_chat_streams_and_a_turn_costs_its_new_tokens(model):
    stream = model.chat(HELLO, max_tokens=20, ignore_eos=True)
    pieces = list(stream)
    first = stream.result()
    assert len(pieces) > 1
    assert "".join(pieces) == first.content
    second = model.chat([*HELLO, first.message, *HELLO], max_tokens=1).result()
    assert second.cached_tokens >= first.prompt_tokens


def test_leaving_a_stream_cancels_it(model):
    stream = model.chat(HELLO, **ENDLESS)
    for _ in stream:
        break
    assert stream.result().finish_reason == "cancelled"


def test_reasoning_and_calls_are_parts_of_a_reply(saker, scripted_model):
    script = [*map(token_of, ["thought", "text", "call"]), CONTROL_TOKENS.index("<|end|>")]

    def dictate(_, logits):
        logits[script.pop(0)] = 1e9

    model = saker.load(scripted_model, threads=1)
    reply = model.chat(HELLO, tools=AGENT_CHAT["tools"], on_logits=dictate).result()
    assert (reply.reasoning, reply.content) == ("Hm 🦙", PIECES["text"])
    assert reply.tool_calls == [saker.ToolCall("weather", {"city": "Paris"})]
    later = model.chat([*HELLO, reply.message], max_tokens=1).result()
    assert later.prompt_tokens > len("weather Paris")


def test_a_reply_keeps_to_a_pydantic_model(model):
    reply = model.generate("Hello", json_schema=Ticket, ban_tools=True)
    assert Ticket.model_validate_json(reply.text)


def test_the_hook_sees_the_tokens_and_edits_the_logits(model, folder):
    seen = []

    def only_x(tokens, logits):
        seen.append(tokens)
        np.asarray(logits)[np.arange(len(logits)) != encode(folder, "x")[0]] = -math.inf

    assert model.generate("ab", raw=True, max_tokens=3, on_logits=only_x).text == "xxx"
    assert seen == [model.encode("ab" + "x" * count) for count in range(3)]
    assert model.decode(seen[-1]) == "abxx"


def test_an_exception_in_the_hook_reaches_the_caller(model):
    with pytest.raises(ZeroDivisionError):
        model.generate("Hello", on_logits=lambda *_: 1 / 0, **ENDLESS)
    assert model.generate("Hello", max_tokens=1).tokens


def test_ctrl_c_stops_a_reply_and_leaves_the_model_usable(model):
    before, began = model.generate("Hello", max_tokens=9).tokens, threading.Event()

    def interrupt_once(*_):
        if not began.is_set():
            began.set()
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        model.generate("Hello", on_logits=interrupt_once, **ENDLESS)
    assert model.generate("Hello", max_tokens=9).tokens == before


def test_threads_get_what_each_gets_alone(model):
    def reply(seed):
        return model.generate(str(seed), temperature=1, seed=seed, max_tokens=40).tokens

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reply, range(8))) == list(map(reply, range(8)))


def test_a_decision_is_the_commands(model, folder, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text(json.dumps(Ticket.model_json_schema()))
    flags = "--model", folder, "--schema", schema, "--context", "Help!"
    expected = saker_json("decide", *flags)["parsed_json"]
    decision = model.decide("Help!", Ticket)
    assert decision.report["parsed_json"] == expected
    assert decision.value == Ticket(**{name: each["value"] for name, each in expected.items()})
    assert decision.probabilities["team"] == expected["team"]["prob"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_gains_columns_and_a_bad_row_spoils_no_other(model, library):
    texts = [f"Text {index}" for index in range(40)]
    texts[3], texts[35] = None, "x" * 2000
    frame = pytest.importorskip(library).DataFrame({"body": texts})
    decided = model.decider(SCHEMA).decide_frame(frame, "body")
    assert list(decided.columns) == ["body", *ADDED]
    errors = {row: error for row, error in enumerate(decided["error"]) if isinstance(error, str)}
    assert list(errors) == [3, 35]
    assert "no string" in errors[3]
    alone = model.decide(texts[39], SCHEMA)
    assert decided["team"][39] == alone.value["team"]
    assert decided["team_prob"][39] == alone.probabilities["team"]


def test_a_profile_gives_sets_beside_a_frames_own_labels(model, folder, tmp_path):
    project = profiles.Project(tmp_path, folder)
    project.fit(profiles.make_rows(60), "--method", "heads")
    rows = profiles.make_rows(3, seed=1)
    decider = model.decider(profiles.SCHEMA, project.profile)
    decided = decider.decide_frame(pd.DataFrame(rows, index=[7, 5, 7]), "context", error_rate=0.1)
    expected = [row["letters"] for row in project.decide(rows, "--error-rate", 0.1)]
    assert list(decided.index) == [7, 5, 7]
    assert list(decided["letters"]) == [row["letters"] for row in rows]
    assert list(decided["saker_letters_set"]) == [row["prediction_set"] for row in expected]


def test_what_borrows_a_model_keeps_it(saker, folder):
    decider = saker.load(folder, threads=1).decider(SCHEMA)
    stream = saker.load(folder, threads=1).chat(HELLO, max_tokens=2, ignore_eos=True)
    gc.collect()
    assert list(decider.decide("Help!").value) == list(SCHEMA)
    assert len(stream.result().tokens) == 2


def test_errors_name_their_cause(saker, model, folder):
    for kind, cause, call in [
        (OSError, "./absent: No such", lambda: saker.load("./absent")),
        (saker.ArgumentError, "bits", lambda: saker.load(folder, bits=7)),
        (saker.ArgumentError, "seed", lambda: model.generate("Hi", seed=-1)),
        (saker.ArgumentError, "stop holds a NUL", lambda: model.generate("Hi", stop="a\0")),
        (saker.ArgumentError, "top_k", lambda: model.generate("Hi", top_k="3")),
        (TypeError, "'temp'", lambda: model.generate("Hi", temp=1)),
        (saker.LimitError, "1024", lambda: model.decide("x" * 2000, SCHEMA)),
        (saker.Error, "size", lambda: model.decide("Hi", {"size": {"type": "float"}})),
        (saker.Error, "UTF-8", lambda: model.decide("\ud800", SCHEMA)),
        (saker.Error, "tpu", lambda: saker.load(folder, device="tpu")),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_a_repo_id_loads_from_the_cache_without_a_network(saker, folder, tmp_path, monkeypatch):
    commit, repo = "0" * 40, tmp_path / "models--org--tiny"
    for name in "refs", "snapshots":
        (repo / name).mkdir(parents=True)
    (repo / "refs" / "main").write_text(commit)
    (repo / "snapshots" / commit).symlink_to(folder)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    info = saker.load("org/tiny", bits=8).info
    assert (info["family"], info["quantized"]) == ("llama", True)


def test_the_package_runs_the_command(installed):
    call = [sys.executable, "-m", "saker", "--version"]
    version = subprocess.check_output(call, cwd=installed.parents[1], text=True)
    assert version == command("--version").stdout
