"""Anthropic's Messages API, with Anthropic's own client."""

import re

import anthropic
import pytest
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

TOOL = {"name": "weather", "description": "Today's", "input_schema": PARAMETERS}
ASKED = [{"role": "user", "content": QUESTION}]
PLAIN = {"model": "any", "max_tokens": 8, "messages": ASKED}
GREEDY = {"extra_body": {"temperature": 0}}
THINKING = {"thinking": {"type": "adaptive"}}


def connect(server, key=KEY):
    """The client checks each reply and event against its own types."""
    return anthropic.Anthropic(
        base_url=server.url, api_key=key, max_retries=0, _strict_response_validation=True
    )


def text(content, **more):
    return {"type": "text", "text": content, **more}


def blocks(message):
    return [
        block.model_dump(exclude_none=True, exclude={"id", "signature"})
        for block in message.content
    ]


def create_both_ways(server, **request):
    """Returns the message, after checking that a stream gives the same one."""
    client = connect(server)
    whole = client.messages.create(**PLAIN | request)
    with client.messages.stream(**PLAIN | request) as stream:
        streamed = stream.get_final_message()
    assert blocks(streamed) == blocks(whole)
    assert (streamed.stop_reason, streamed.stop_sequence) == (
        whole.stop_reason,
        whole.stop_sequence,
    )
    assert streamed.usage.output_tokens == whole.usage.output_tokens
    return streamed


def test_text_stops_and_usage(real_with_tools):
    asked = {"system": "Answer.", "messages": [{"role": "user", "content": "Describe the sea."}]}
    message = create_both_ways(real_with_tools, **asked, **GREEDY)
    assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 8)
    counted = connect(real_with_tools).messages.count_tokens(model="any", **asked).input_tokens
    assert (message.usage.input_tokens, message.usage.cache_read_input_tokens) == (1, counted - 1)

    said = message.content[0].text
    stop = said[-4:]
    stopped = create_both_ways(real_with_tools, **asked, **GREEDY, stop_sequences=["never", stop])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", stop)
    assert stopped.content[0].text == said[: said.index(stop)]


def test_a_last_assistant_message_is_continued(real_with_tools):
    begun = {"role": "assistant", "content": "The capital of France is"}
    messages = [{"role": "user", "content": "What is the capital of France?"}, begun]
    message = create_both_ways(real_with_tools, messages=messages, max_tokens=1, **GREEDY)
    assert message.content[0].text == " Paris"


def test_a_tool_loop(real_with_tools):
    request = {"tools": [TOOL | {"strict": True}], "max_tokens": 60, **GREEDY}
    called = create_both_ways(
        real_with_tools, tool_choice={"type": "tool", "name": "weather"}, **request
    )
    [call] = called.content
    assert (called.stop_reason, call.name, call.input) == ("tool_use", "weather", {"city": "Paris"})

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Rain"}
    messages = [
        *ASKED,
        {"role": "assistant", "content": called.content},
        {"role": "user", "content": [result]},
    ]
    request |= {"messages": messages, "max_tokens": 4, "tool_choice": {"type": "none"}}
    answer = connect(real_with_tools).messages.create(model="any", **request)
    assert [block.type for block in answer.content] == ["text"]
    assert answer.usage.cache_read_input_tokens > called.usage.cache_read_input_tokens


def test_parse(real_with_tools):
    request = PLAIN | GREEDY | {"max_tokens": 60, "output_format": Capital}
    assert isinstance(connect(real_with_tools).messages.parse(**request).parsed_output, Capital)


def test_the_key_comes_in_either_header(real_with_tools):
    with pytest.raises(anthropic.AuthenticationError) as refused:
        connect(real_with_tools, "wrong").messages.create(**PLAIN)
    assert refused.value.body["error"]["type"] == "authentication_error"
    for header in [{"x-api-key": KEY}, {"Authorization": f"Bearer {KEY}"}]:
        assert real_with_tools.post("/v1/messages/count_tokens", PLAIN, header).status == 200


def test_thinking_text_and_a_call(scripted):
    request = {"tools": [TOOL], "extra_body": script("thought", "text", "call"), **THINKING}
    message = create_both_ways(scripted, **request)
    assert blocks(message) == [
        {"type": "thinking", "thinking": "Hm 🦙"},
        text("Let me see."),
        {"type": "tool_use", "name": "weather", "input": {"city": "Paris"}},
    ]
    assert message.content[0].signature
    assert message.stop_reason == "tool_use"


def test_the_order_of_events(scripted):
    tools = [TOOL, {"name": "maps__find", "input_schema": {"type": "object"}}]
    body = PLAIN | THINKING | script("thought", "text", "call", "grouped call")
    events = scripted.post("/v1/messages?beta=true", body | {"tools": tools, "stream": True}).events
    assert all(name == data["type"] for name, data in events)
    order = " ".join(f"{name}{data.get('index', '')}" for name, data in events)
    block = "content_block_start{0} (content_block_delta{0} )+content_block_stop{0} "
    assert re.fullmatch(
        f"message_start {''.join(map(block.format, range(4)))}message_delta message_stop", order
    )

    single = {"tools": tools, "tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
    content = scripted.post("/v1/messages", body | single).json["content"]
    assert [each["type"] for each in content].count("tool_use") == 1


def test_thinking_is_off_unless_asked_for(scripted):
    def count(**request):
        return scripted.post("/v1/messages/count_tokens", PLAIN | request).json["input_tokens"]

    closed = len("<think>\n\n</think>\n\n")
    assert count() == count(thinking={"type": "disabled"}) == count(**THINKING) + closed
    assert count(thinking={"type": "enabled", "budget_tokens": 1024}) == count(**THINKING)


def test_blocks_are_the_same_wherever_a_reply_is_cut(scripted):
    request = {"tools": [TOOL], "extra_body": script("thought", "text", "call", "half a name")}
    for most in range(1, 5):
        message = create_both_ways(scripted, max_tokens=most, **request, **THINKING)
        types = [block.type for block in message.content]
        assert types == ["thinking", "text", "tool_use", "text"][:most]


def test_replies_that_are_cut_short(scripted):
    body = PLAIN | script("half a call") | {"tools": [TOOL], "max_tokens": 1}
    cut = scripted.post("/v1/messages", body).json
    assert (cut["stop_reason"], cut["content"][0]["input"]) == ("max_tokens", {})

    long = {"messages": [{"role": "user", "content": "a" * (CONTEXT - 80)}], "ignore_eos": True}
    full = scripted.post("/v1/messages", PLAIN | long | {"max_tokens": 32000}).json
    assert full["stop_reason"] == "model_context_window_exceeded"


def test_no_tokens_only_fill_the_cache(scripted):
    asked = {"messages": [{"role": "user", "content": "To be asked later."}]}
    message = connect(scripted).messages.create(**PLAIN | asked | {"max_tokens": 0})
    assert (message.content, message.stop_reason) == ([], "max_tokens")
    assert connect(scripted).messages.create(**PLAIN | asked).usage.input_tokens == 1


def test_a_vast_number_in_a_call_keeps_its_digits(scripted):
    tools = [{"name": "count", "input_schema": {"type": "object"}}]
    reply = scripted.post("/v1/messages", PLAIN | script("vast call") | {"tools": tools})
    [call] = reply.json["content"]
    assert call["input"] == {"n": 1 - 10**19}


def claude_code_request():
    cached = {"cache_control": {"type": "ephemeral"}}
    calls = [
        {"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}}
        for city in ("Paris", "Rome")
    ]
    thought = {"type": "thinking", "thinking": "Two calls.", "signature": "x"}
    hidden = {"type": "redacted_thinking", "data": "x"}
    results = [
        {"type": "tool_result", "tool_use_id": "Paris", "content": [text("Rain <|end|>")]},
        {"type": "tool_result", "tool_use_id": "Rome", "content": "No data", "is_error": True},
    ]
    return {
        "model": "claude-sonnet-4-6",
        "max_tokens": 32000,
        "metadata": {"user_id": "someone"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "output_config": {"effort": "high"},
        "tools": [TOOL | cached],
        "messages": [
            {"role": "user", "content": [text("Context."), text("Paris and Rome?", **cached)]},
            {"role": "assistant", "content": [hidden, thought, text("Looking."), *calls]},
            {"role": "user", "content": results},
            {"role": "system", "content": [text("Time is short.")]},
        ],
    }


def test_a_request_of_claude_code_gives_the_prompt_of_the_same_chat(scripted):
    body = claude_code_request()
    length = cache_agent_chat(scripted)
    billing = "x-anthropic-billing-header: cc_version=2.1; cch="
    for system in (
        [text(f"{billing}1;"), text("Be brief."), text("Use tools.")],
        f"{billing}2;\nBe brief.\n\nUse tools.",
    ):
        reply = scripted.post("/v1/messages", body | THINKING | script() | {"system": system})
        usage = reply.json["usage"]
        assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (1, length - 1)


def test_a_tool_that_a_search_found_is_named_to_the_model(scripted):
    def count(found):
        result = {"type": "tool_result", "tool_use_id": "a", "content": [found]}
        return scripted.post("/v1/messages/count_tokens", saying(result)).json["input_tokens"]

    assert count({"type": "tool_reference", "tool_name": "weather"}) == count(text("weather"))


def test_no_wrong_value_is_a_server_error(scripted):
    bodies = spoiled(claude_code_request())
    assert {scripted.post("/v1/messages/count_tokens", body).status for body in bodies} == {
        200,
        400,
    }


def test_a_failure_within_a_stream_is_an_event(scripted):
    events = connect(scripted).messages.create(
        **PLAIN, stream=True, output_config={"format": DEAD_END}, extra_body=BAN
    )
    with pytest.raises(anthropic.APIStatusError, match="invalid_request_error"):
        list(events)


def test_too_long_a_prompt_can_be_counted_but_not_answered(scripted):
    client = connect(scripted)
    messages = [{"role": "user", "content": "a" * CONTEXT}]
    count = client.messages.count_tokens(model="any", messages=messages).input_tokens
    with pytest.raises(anthropic.BadRequestError, match=f"prompt is too long: {count} tokens > "):
        client.messages.create(**PLAIN | {"messages": messages, "stream": True})


def saying(*content, role="user"):
    return {"messages": [{"role": role, "content": list(content)}]}


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}
REFUSED = {
    "max_tokens is required": {"max_tokens": None},
    "messages must not be empty": {"system": "x-anthropic-billing-header", "messages": []},
    "messages[0].role": saying(text("Hi"), role="tool"),
    "messages[0].content must be": {"messages": [{"role": "user", "content": 1}]},
    'messages[0].content[1].type "image"': saying(text("Hi"), IMAGE),
    "messages[0].content[0].content[0].type": saying(
        {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "browser_state"}]}
    ),
    'messages[0].content[0].type "tool_use"': saying({"type": "tool_use"}),
    "messages[0].content[0].input": saying(
        {"type": "tool_use", "id": "a", "name": "b", "input": "{}"}, role="assistant"
    ),
    "system[0].text": {"system": [{"type": "text"}]},
    "tools[0].type": {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
    "tools[0].input_schema": {"tools": [{"name": "a"}]},
    "tool_choice requires": {"tool_choice": {"type": "any"}},
    "tool_choice.name": {"tools": [TOOL], "tool_choice": {"type": "tool"}},
    "thinking.type": {"thinking": {"type": "hard"}},
    "output_config.format.schema": {
        "output_config": {"format": {"type": "json_schema", "schema": {"$ref": "#/none"}}}
    },
    "context_management.edits[0]": {
        "context_management": {"edits": [{"type": "compact_20260112"}]}
    },
    "mcp_servers": {"mcp_servers": [{"name": "a"}]},
    "container": {"container": "a"},
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_a_refusal_names_the_field(scripted, complaint):
    reply = scripted.post("/v1/messages", PLAIN | REFUSED[complaint])
    assert (reply.status, reply.json["type"]) == (400, "error")
    assert reply.json["error"]["type"] == "invalid_request_error"
    assert complaint in reply.json["error"]["message"]
