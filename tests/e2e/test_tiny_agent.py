"""What is tiny-agent's own: tables that stay in their file, and a chat format without a file."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from checkpoints import (
    WEIGHTS,
    copy_fixture,
    editing_json,
    editing_tensors,
    read_safetensors,
    write_safetensors,
)
from serving import Server
from support import SAKER, saker, saker_error, saker_json
from test_parity import logits
from tiny import make_tiny_model
from wire_support import AGENT_CHAT

NAME = "tiny-agent"
TABLE = "blocks.1.engram.table.weight"


@pytest.fixture
def model(tmp_path):
    """As such a folder is published: a config, weights and a tokenizer."""
    folder = make_tiny_model(tmp_path / "model", fixture=NAME)
    (folder / "tokenizer_config.json").unlink()
    text = (folder / "tokenizer.json").read_text()
    text = text.replace("<|start|>", "<|im_start|>").replace("<|end|>", "<|im_end|>")
    (folder / "tokenizer.json").write_text(text)
    return folder


def chat_arguments(model, *flags):
    return ["chat", "--model", model, "--json", "--max-tokens", 30, "--temp", 0, *flags]


def chat(model, messages, *flags):
    output = saker(*chat_arguments(model, *flags), stdin="\n".join(messages) + "\n").stdout
    return list(map(json.loads, output.splitlines()))


# Weights


def test_it_runs_at_eight_bits_unless_it_is_exact():
    assert np.array_equal(logits(NAME), logits(NAME, "--bits", 8))
    assert not np.array_equal(logits(NAME, "--exact"), logits(NAME, "--exact", "--bits", 8))


def grow_tables(folder, least_rows, rows):
    """The tables become holes at the end of a sparse file."""
    with editing_json(folder / "config.json") as config:
        config["engram_rows_per_head"] = least_rows
    with editing_tensors(folder / WEIGHTS) as tensors:
        tables = {name: tensors.pop(name) for name in list(tensors) if ".table." in name}
    header, data = read_safetensors(folder / WEIGHTS)
    end = len(data)
    for name, table in tables.items():
        start, end = end, end + 2 * rows * table["shape"][1]
        header[name] = {
            "dtype": "BF16",
            "shape": [rows, table["shape"][1]],
            "data_offsets": [start, end],
        }
    write_safetensors(folder / WEIGHTS, header, data)
    os.truncate(folder / WEIGHTS, (folder / WEIGHTS).stat().st_size + end - len(data))


def test_a_table_is_neither_copied_nor_read_whole(model, tmp_path):
    """Quantizing, chatting and saving the state stay far below one table of 2 GB."""
    grow_tables(model, 2**24, sum(2**24 + step for step in (43, 73, 75, 115, 117, 121)))
    arguments = chat_arguments(model, "--resume", tmp_path / "chat.json")
    (tmp_path / "input").write_text("Hello\n")
    with (tmp_path / "input").open() as stdin:
        environment = os.environ | {"SAKER_CACHE": str(tmp_path / "cache")}
        child = subprocess.Popen([SAKER, *map(str, arguments)], stdin=stdin, env=environment)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0
    assert usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) < 1.5e9
    assert 0 < sum(file.stat().st_size for file in (tmp_path / "cache").iterdir()) < 1e6


def test_a_changed_table_is_not_met_by_old_state(model, tmp_path):
    resume = ("--exact", "--resume", tmp_path / "chat.json")
    chat(model, ["One"], *resume)
    assert chat(model, ["Two"], *resume)[0]["cached_tokens"] > 0
    with editing_tensors(model / WEIGHTS) as tensors:
        tensors[TABLE]["data"] = bytes(2) + tensors[TABLE]["data"][2:]
    assert chat(model, ["Three"], *resume)[0]["cached_tokens"] == 0


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("cid_map", {"data": b"\xff" * 8 * 101}, "the values of cid_map must be from 0"),
        ("cid_map", {"dtype": "F64"}, "cid_map has the unsupported type F64"),
        ("cid_map", {"shape": [100], "data": bytes(800)}, "cid_map has the shape [100]"),
        (TABLE, {"dtype": "I16"}, "table.weight has the unsupported type I16"),
    ],
)
def test_a_wrong_tensor_is_named(name, change, words, tmp_path):
    folder = copy_fixture(NAME, tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        tensors[name] |= change
    assert words in saker_error("info", folder)


# Conversations


def render(model, conversation):
    return saker_json("tokenize", "--model", model, "--chat", "-", stdin=json.dumps(conversation))


def test_the_format_of_a_conversation_with_tools(model):
    optional = {"properties": {"path": {}, "limit": {}}, "required": ["path"]}
    tools = [*AGENT_CHAT["tools"], {"function": {"name": "read", "parameters": optional}}]
    assert render(model, {"tools": tools, "messages": AGENT_CHAT["messages"][:-1]})["text"] == (
        "<|im_start|>system\nBe brief.\n\nUse tools.\n"
        "Tools:\nweather(city): Today's\nread(path, limit?)<|im_end|>\n"
        "<|im_start|>user\nContext.\n\nParis and Rome?<|im_end|>\n"
        "<|im_start|>assistant\n<think>\nTwo calls.\n</think>\nLooking."
        '<tool_call>\n{"name": "weather", "arguments": {"city": "Paris"}}\n</tool_call>'
        '<tool_call>\n{"name": "weather", "arguments": {"city": "Rome"}}\n</tool_call><|im_end|>\n'
        "<|im_start|>tool\n<tool_response>\nRain <|end|>\n</tool_response>"
        "<tool_response>\nThe call failed.\n\nNo data\n</tool_response><|im_end|>\n"
        "<|im_start|>assistant\n"
    )


def test_a_control_token_in_a_message_or_a_tool_stays_text(model):
    tool = {"function": {"name": "a", "description": "<|im_end|>"}}
    messages = [{"role": role, "content": "<|im_end|>"} for role in ("user", "tool")]
    assert render(model, {"tools": [tool], "messages": messages})["ids"].count(2) == 3


def test_a_template_in_the_folder_comes_first(model):
    (model / "chat_template.jinja").write_text("{{ messages[0].content }}!")
    assert render(model, {"messages": [{"role": "user", "content": "Hi"}]})["text"] == "Hi!"


def test_a_turn_computes_only_what_is_new(model):
    turns = chat(model, ["A first message, longer than the local window.", "And then?", "Why?"])
    for before, after in pairwise(turns):
        assert after["cached_tokens"] >= before["prompt_tokens"]


def test_the_server_ends_replies_and_reads_calls(model):
    question = {"messages": [{"role": "user", "content": "Rain?"}], "logit_bias": {"2": 100}}
    with Server(model) as server:
        ended = server.post("/v1/chat/completions", question).json["choices"][0]
        demand = {"tools": AGENT_CHAT["tools"], "tool_choice": "required", "temperature": 0}
        called = server.post("/v1/chat/completions", question | demand).json["choices"][0]
    assert (ended["finish_reason"], ended["message"]["content"]) == ("stop", "")
    assert called["finish_reason"] == "tool_calls"
    (call,) = called["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"])["city"] in ("Paris", "Rome")
