"""OpenAI's Responses API, with OpenAI's own client and description."""

import json
import re

import openai
import pytest
from openai_description import validate
from wire_support import (
    BAN,
    CONTEXT,
    DEAD_END,
    KEY,
    PARAMETERS,
    QUESTION,
    Capital,
    cache_agent_chat,
    script,
    spoiled,
)

TOOL = {"type": "function", "name": "weather", "description": "Today's", "parameters": PARAMETERS}
GROUP = {
    "type": "namespace",
    "name": "maps",
    "description": "Places",
    "tools": [{"type": "function", "name": "find"}],
}
CUSTOM = {
    "type": "custom",
    "name": "patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"},
}
CITY = {"type": "json_schema", "name": "city", "schema": PARAMETERS["properties"]["city"]}
PLAIN = {"model": "any", "input": QUESTION, "max_output_tokens": 8, "temperature": 0}

ITEM = (
    r"output_item\.added "
    r"(content_part\.added ((\w+_text)\.delta )+\w+_text\.done content_part\.done "
    r"|(\w+_call_\w+\.delta )+\w+_call_\w+\.done )"
    r"output_item\.done "
)
ORDER = re.compile(rf"created in_progress ({ITEM})*(completed|incomplete)")


def connect(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, max_retries=0)


def text_of(item):
    return (
        item["content"][0]["text"]
        if "content" in item
        else item.get("arguments", item.get("input"))
    )


def outline(response):
    return [(item["type"], item["status"], text_of(item)) for item in response["output"]]


def stream(server, body):
    """Returns the last event's response, after checking it against all the others."""
    named = server.post("/v1/responses", body | {"stream": True}).events
    events = [event for _, event in named]
    for number, (name, event) in enumerate(named):
        validate("ResponseStreamEvent", event)
        assert (event["type"], event["sequence_number"]) == (name, number)
    assert ORDER.fullmatch(" ".join(name.removeprefix("response.") for name, _ in named))

    response = events[-1]["response"]
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == response["output"]
    for index, item in enumerate(done):
        own = [event for event in events if event.get("output_index") == index]
        assert {event.get("item_id") or event["item"]["id"] for event in own} == {item["id"]}
        assert "".join(event.get("delta", "") for event in own) == text_of(item)
    return response


def create_both_ways(server, body):
    whole = server.post("/v1/responses", body).json
    validate("Response", whole)
    streamed = stream(server, body)
    assert (streamed["status"], outline(streamed)) == (whole["status"], outline(whole))
    return streamed


def test_text_and_usage(real_with_tools):
    client = connect(real_with_tools)
    whole = client.responses.create(**PLAIN)
    assert (whole.status, whole.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert whole.usage.total_tokens == whole.usage.input_tokens + 8

    request = PLAIN | {"instructions": "Answer.", "text": {"format": CITY}}
    with client.responses.stream(**request) as events:
        pieces = [event.delta for event in events if event.type == "response.output_text.delta"]
        streamed = events.get_final_response()
    assert streamed.output_text == "".join(pieces) == '"Paris"'


def test_a_tool_loop(real_with_tools):
    client = connect(real_with_tools)
    request = PLAIN | {"tools": [TOOL | {"strict": True}], "max_output_tokens": 60}
    with client.responses.stream(
        **request, tool_choice={"type": "function", "name": "weather"}
    ) as events:
        called = events.get_final_response()
    [call] = called.output
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Paris"})

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain"}
    request |= {"input": [{"role": "user", "content": QUESTION}, call, result]}
    answer = client.responses.create(**request | {"max_output_tokens": 4}, tool_choice="none")
    assert [item.type for item in answer.output] == ["message"]
    assert answer.usage.input_tokens_details.cached_tokens > called.usage.input_tokens


def test_parse(real_with_tools):
    request = PLAIN | {"max_output_tokens": 60, "text_format": Capital}
    assert isinstance(connect(real_with_tools).responses.parse(**request).output_parsed, Capital)


def test_every_kind_of_item_comes_out_and_goes_back_in(scripted):
    body = PLAIN | {"tools": [TOOL, {"type": "web_search"}, GROUP, CUSTOM]}
    pieces = script("thought", "text", "call", "grouped call", "custom call")
    response = create_both_ways(scripted, body | pieces)
    assert outline(response) == [
        ("reasoning", "completed", "Hm 🦙"),
        ("message", "completed", "Let me see."),
        ("function_call", "completed", '{"city": "Paris"}'),
        ("function_call", "completed", "{}"),
        ("custom_tool_call", "completed", 'a\n"b'),
    ]
    calls = response["output"][2:]
    names = [(call.get("namespace"), call["name"]) for call in calls]
    assert names == [(None, "weather"), ("maps", "find"), (None, "patch")]
    assert [tool["type"] for tool in response["tools"]] == ["function", "namespace", "custom"]
    assert response["usage"]["output_tokens_details"]["reasoning_tokens"] == 1

    results = [
        {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": "ok"}
        for call in calls
    ]
    items = [{"role": "user", "content": QUESTION}, *response["output"], *results]
    assert scripted.post("/v1/responses", body | {"input": items}).status == 200

    single = scripted.post("/v1/responses", body | pieces | {"parallel_tool_calls": False}).json
    assert sum("call_id" in item for item in single["output"]) == 1


def test_a_call_that_is_cut_short_says_so_and_can_be_sent_back(scripted):
    body = PLAIN | {"tools": [TOOL], "max_output_tokens": 2}
    response = create_both_ways(scripted, body | script("text", "half a call"))
    assert response["status"] == "incomplete"
    assert [item["status"] for item in response["output"]] == ["completed", "incomplete"]

    call = response["output"][1]
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Bad JSON"}
    items = [{"role": "user", "content": QUESTION}, call, result]
    assert scripted.post("/v1/responses", body | {"input": items}).status == 200


@pytest.mark.parametrize("opening", [[], ["thought", "text"]])
def test_a_second_call_that_is_cut_in_its_name_leaves_the_first_whole(scripted, opening):
    pieces = [*opening, "call", "half a name"]
    body = PLAIN | {"tools": [TOOL]} | script(*pieces)
    for most in range(1, len(pieces) + 1):
        response = create_both_ways(scripted, body | {"max_output_tokens": most})
        assert (response["status"], len(response["output"])) == ("incomplete", most)
    call, rest = outline(response)[-2:]
    assert call == ("function_call", "completed", '{"city": "Paris"}')
    assert rest[:2] == ("message", "incomplete")


def test_repeated_settings_hold_no_line_break(scripted):
    body = PLAIN | script() | {"metadata": {"a": "\x85\u2028"}, "stream": True}
    reply = scripted.post("/v1/responses", body)
    assert reply.text.splitlines() == reply.text.split("\n")[:-1]
    assert reply.events[-1][1]["response"]["metadata"] == body["metadata"]


def test_no_effort_turns_thinking_off(scripted):
    def count(effort):
        body = PLAIN | script() | {"reasoning": {"effort": effort}}
        return create_both_ways(scripted, body)["usage"]["input_tokens"]

    assert count("none") == count("high") + len("<think>\n\n</think>\n\n")


def message(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return {
        "type": "message",
        "role": role,
        "content": [{"type": kind, "text": text} for text in texts],
    }


def codex_request():
    thought = [{"type": "reasoning_text", "text": "Two calls."}]
    calls = [
        {
            "type": "function_call",
            "call_id": city,
            "name": "weather",
            "arguments": f'{{"city":"{city}"}}',
        }
        for city in ("Paris", "Rome")
    ]
    parts = message("user", "The call failed.", "No data")["content"]
    return {
        "instructions": "Be brief.",
        "input": [
            message("developer", "Use tools."),
            message("user", "Context."),
            message("user", "Paris and Rome?"),
            {"type": "reasoning", "summary": [], "content": thought, "encrypted_content": None},
            message("assistant", "Looking."),
            *calls,
            {"type": "function_call_output", "call_id": "Paris", "output": "Rain <|end|>"},
            {"type": "function_call_output", "call_id": "Rome", "output": parts},
            message("developer", "Time is short."),
        ],
        "tools": [TOOL | {"strict": False}, {"type": "web_search", "external_web_access": False}],
        "tool_choice": "auto",
        "parallel_tool_calls": False,
        "reasoning": {"summary": "auto"},
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "a",
        "client_metadata": {"session": "a"},
        "previous_response_id": None,
    }


def test_a_request_of_codex_gives_the_prompt_of_the_same_chat(scripted):
    length = cache_agent_chat(scripted)
    usage = stream(scripted, codex_request() | script())["usage"]
    assert (usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"]) == (
        length,
        length - 1,
    )


def test_no_wrong_value_is_a_server_error(scripted):
    request = codex_request() | {"tools": [TOOL, GROUP, CUSTOM], "text": {"format": CITY}}
    request["instructions"] = "a" * CONTEXT  # most then end once their prompt has been made
    bodies = [body | {"max_output_tokens": 1} for body in spoiled(request)]
    assert {scripted.post("/v1/responses", body).status for body in bodies} == {200, 400}


def test_a_failure_within_a_stream_is_an_event(scripted):
    body = (
        PLAIN
        | BAN
        | {"text": {"format": DEAD_END}, "reasoning": {"effort": "none"}, "stream": True}
    )
    name, event = scripted.post("/v1/responses", body).events[-1]
    validate("ResponseFailedEvent", event)
    assert (name, event["response"]["error"]["code"]) == ("response.failed", "invalid_prompt")


def test_too_long_a_prompt(scripted):
    with pytest.raises(
        openai.BadRequestError, match=f"context length is {CONTEXT} tokens"
    ) as error:
        connect(scripted).responses.create(model="any", input="a" * CONTEXT)
    assert (error.value.code, error.value.param) == ("context_length_exceeded", "input")


REFUSED = {
    "previous_response_id": {"previous_response_id": "resp_1"},
    "conversation": {"conversation": "conv_1"},
    "prompt": {"prompt": {"id": "a"}},
    "background": {"background": True},
    "context_management": {"context_management": [{"type": "compaction"}]},
    "top_logprobs": {"top_logprobs": 2},
    "include[0]": {"include": ["message.output_text.logprobs"]},
    "input": {"input": []},
    "instructions": {"instructions": 1},
    "input[0].role": {"input": [{"content": "Hi"}]},
    "input[0].type": {"input": [{"type": "item_reference", "id": "a"}]},
    "input[0].content[0].type": {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
    "input[0].call_id": {"input": [{"type": "function_call_output", "output": "a"}]},
    "tools[0].name": {"tools": [{"type": "function", "function": {"name": "a"}}]},
    "tools[0].tools[0].type": {"tools": [GROUP | {"tools": [{}]}]},
    "tool_choice": {"tool_choice": "required", "tools": [{"type": "web_search"}]},
    "tool_choice.type": {"tool_choice": {"type": "web_search"}},
    "tool_choice.tools": {
        "tool_choice": {"type": "allowed_tools", "mode": "required", "tools": []}
    },
    "reasoning.effort": {"reasoning": {"effort": 1}},
    "text.format.type": {"text": {"format": {"type": "grammar"}}},
    "text.format.schema": {"text": {"format": {"type": "json_schema", "schema": {"$ref": "#/no"}}}},
    "max_output_tokens": {"max_output_tokens": 0},
}


@pytest.mark.parametrize("field", REFUSED)
def test_a_refusal_names_the_field(scripted, field):
    reply = scripted.post("/v1/responses", PLAIN | REFUSED[field])
    validate("ErrorResponse", reply.json)
    assert (reply.status, reply.json["error"]["param"]) == (400, field)
    assert field in reply.json["error"]["message"]
