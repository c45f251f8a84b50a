"""Reasoning and tool calls over HTTP, on a tiny model with Qwen3's template."""

import json

import pytest
from completions import CHAT, HELLO, chat, chunks, ids, join, make_model, refusal, script
from serving import Server


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    parameters = schema | {"required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [tool("light", room={"enum": ["hall", "歪"]}, on={"type": "boolean"}), tool("ping")]
CALLING = {"tools": TOOLS, "reasoning_effort": "none", "max_tokens": 300}
THOUGHT = script("<think>", "\n", "a", "b", "</think>", "\n\n", "c", "d")


def named(name):
    return {"type": "function", "function": {"name": name}}


@pytest.fixture(scope="module")
def server(tmp_path_factory, data):
    template = (data / "chat-templates" / "Qwen-Qwen3-0.6B.jinja").read_text()
    model = make_model(tmp_path_factory.mktemp("models") / "tiny", template=template)
    with Server(model, "--max-context", 4096) as running:
        yield running


def both_ways(server, **fields):
    """Checks that a stream adds up to the reply, and gives its message and its finish."""
    [whole], [joined] = chat(server, **fields)["choices"], join(chunks(server, **fields))
    messages = [
        {key: value for key, value in message.items() if value}
        for message in (whole["message"], joined["delta"])
    ]
    call_ids = [call.pop("id") for message in messages for call in message.get("tool_calls", [])]
    assert len(set(call_ids)) == len(call_ids)
    assert len(set(map(len, call_ids))) <= 1
    assert messages[0] == messages[1]
    assert whole["finish_reason"] == joined["finish_reason"]
    return messages[0], whole["finish_reason"]


def test_reasoning_comes_apart_from_content(server):
    message, _ = both_ways(server, **THOUGHT)
    assert (message["reasoning_content"], message["content"]) == ("ab", "cd")
    usage = chat(server, **THOUGHT)["usage"]
    assert usage["completion_tokens_details"]["reasoning_tokens"] == 4


@pytest.mark.parametrize("most", range(1, 9))
def test_reasoning_adds_up_at_every_length(server, most):
    assert both_ways(server, max_tokens=most, **THOUGHT)[1] == "length"


def test_a_turn_reuses_the_last_although_its_reasoning_is_dropped(server):
    first = chat(server, **THOUGHT)
    second = chat(server, messages=[*HELLO, first["choices"][0]["message"], *HELLO])["usage"]
    assert second["prompt_tokens_details"]["cached_tokens"] >= first["usage"]["prompt_tokens"]


def test_ban_tools_keeps_reasoning_and_calls_shut(server):
    message, _ = both_ways(server, ban_tools=True, **script("<think>", "<tool_call>", "a"))
    assert message == {"role": "assistant", "content": "a"}


def test_a_named_tool_is_called(server):
    message, finish = both_ways(server, tool_choice=named("light"), **CALLING)
    [call] = message["tool_calls"]
    assert (finish, call["type"], call["function"]["name"]) == ("tool_calls", "function", "light")
    assert set(json.loads(call["function"]["arguments"])) == {"room", "on"}


def test_no_arguments_are_an_empty_object(server):
    [choice] = chat(server, tool_choice=named("ping"), **CALLING)["choices"]
    assert choice["message"]["content"] is None
    assert choice["message"]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_several_calls_unless_one_is_asked_for(server):
    fields = CALLING | {"tool_choice": "required", "logit_bias": {"2": -100}}
    message, finish = both_ways(server, **fields)
    assert (len(message["tool_calls"]) > 1, finish) == (True, "length")
    message, finish = both_ways(server, parallel_tool_calls=False, **fields)
    assert (len(message["tool_calls"]), finish) == (1, "tool_calls")


def test_length_wins_over_half_a_call(server):
    fields = CALLING | {"tool_choice": named("light")}
    length = chat(server, **fields)["usage"]["completion_tokens"]
    for most in range(1, length, 7):
        assert both_ways(server, **fields | {"max_tokens": most})[1] == "length"
    assert both_ways(server, stop='"on"', **fields)[1] == "length"


def test_tool_choice_none_makes_no_call(server):
    fields = CALLING | {"logit_bias": {str(*ids(["<tool_call>"])): 100}, "max_tokens": 60}
    assert "tool_calls" in both_ways(server, **fields)[0]
    assert "tool_calls" not in both_ways(server, tool_choice="none", **fields)[0]


def test_a_schema_applies_after_the_reasoning(server):
    wrapped = {"name": "flag", "schema": {"type": "boolean"}}
    format_ = {"type": "json_schema", "json_schema": wrapped}
    fields = script("<think>", "\n", "x", "y", "</think>")
    message, _ = both_ways(server, response_format=format_, **fields)
    assert message["reasoning_content"] == "xy"
    assert isinstance(json.loads(message["content"]), bool)


@pytest.mark.parametrize("name", ["reasoning", "reasoning_content"])
def test_calls_and_reasoning_are_replayed(server, name):
    def prompt_tokens(thought):
        call = {"id": "call_1", "type": "function", "function": {"name": "ping", "arguments": "{}"}}
        messages = [
            *HELLO,
            {"role": "assistant", "content": None, name: thought, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "pong"},
        ]
        return chat(server, messages=messages, tools=TOOLS, max_tokens=1)["usage"]["prompt_tokens"]

    assert prompt_tokens("abcd") == prompt_tokens("a") + 3


def test_an_unknown_tool_is_refused(server):
    body = {"messages": HELLO, "tools": TOOLS, "tool_choice": named("pong")}
    assert "pong" in refusal(server.post(CHAT, body))["message"]
