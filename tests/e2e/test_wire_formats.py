"""What chat completions, Messages and Responses must all do alike."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import anthropic
import openai
import pytest
from completions import CHAT, ENDLESS, join, pending
from openai_description import validate
from serving import Server, wait_until
from wire_support import BAN, DEAD_END, PARAMETERS, PIECES, script, token_of

MESSAGES, RESPONSES = "/v1/messages", "/v1/responses"
PATHS = [CHAT, MESSAGES, RESPONSES]
ASKED = [{"role": "user", "content": "Go"}]
NARROW = "--max-context", 200_000, "--max-running", 1  # an endless reply holds up all others


def body_of(path, messages=ASKED, most=8):
    if path == RESPONSES:
        return {"model": "any", "input": messages, "max_output_tokens": most}
    return {"model": "any", "messages": messages, "max_tokens": most}


def prompt_of(reply):
    """How many tokens the prompt had, and how many of them were computed."""
    usage = reply.json["usage"]
    if "cache_read_input_tokens" in usage:
        return usage["input_tokens"] + usage["cache_read_input_tokens"], usage["input_tokens"]
    name = "input_tokens" if "input_tokens" in usage else "prompt_tokens"
    return usage[name], usage[name] - usage[f"{name}_details"]["cached_tokens"]


def events_of(response):
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def hold_up(stack, server):
    stack.enter_context(pending(server, ENDLESS))
    wait_until(lambda: server.metric("saker_replies_running"))


def test_a_long_wait_is_never_silent_and_leaves_no_trace(scripted_model):
    def ask(create, path, **more):
        return create(**body_of(path), extra_body=script("text"), **more)

    with Server(scripted_model, *NARROW, "--timeout", 0.9) as server, ExitStack() as stack:
        gpt = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
        claude = anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0)
        routes = {CHAT: gpt.chat.completions, MESSAGES: claude.messages, RESPONSES: gpt.responses}
        pool = stack.enter_context(ThreadPoolExecutor(len(routes)))
        with ExitStack() as hindrance:
            hold_up(hindrance, server)
            wholes = [pool.submit(ask, route.create, path) for path, route in routes.items()]
            streams = [stack.enter_context(ask(routes[path].stream, path)) for path in PATHS]
            wait_until(lambda: server.metric("saker_replies_waiting") == 6)
            with server.begin("POST", CHAT, body_of(CHAT)) as late:
                assert (late.status, late.read(2)) == (200, b"  ")

        streamed = [
            streams[0].get_final_completion(),
            streams[1].get_final_message(),
            streams[2].get_final_response(),
        ]
        for chat, message, response in [whole.result() for whole in wholes], streamed:
            texts = chat.choices[0].message.content, message.content[0].text, response.output_text
            assert texts == (PIECES["text"],) * 3


def test_heartbeats_are_events_however_long_the_timeout(scripted_model):
    with Server(scripted_model, *NARROW, "--timeout", 86400) as server, ExitStack() as stack:
        hold_up(stack, server)
        chat, message, response = [
            events_of(
                stack.enter_context(server.begin("POST", path, body_of(path) | {"stream": True}))
            )
            for path in PATHS
        ]
        _, chunk = next(chat), next(chat)
        validate("CreateChatCompletionStreamResponse", chunk)
        assert (chunk["choices"][0]["delta"], chunk["choices"][0]["finish_reason"]) == ({}, None)
        assert [next(message)["type"] for _ in range(2)] == ["message_start", "ping"]
        *_, event = [next(response) for _ in range(3)]
        validate("ResponseInProgressEvent", event)
        assert event["sequence_number"] == 2


def test_an_input_that_is_held_back_has_heartbeats(scripted_model):
    custom = {"type": "custom", "name": "patch"}
    body = body_of(RESPONSES, most=None) | {
        "tools": [custom],
        "tool_choice": custom,
        "stream": True,
    }
    with Server(scripted_model, *NARROW, "--timeout", 0.9) as server:
        # The input's string opens, and never closes.
        quote, letter = server.post("/tokenize", {"content": '"z'}).json["tokens"]
        whole = token_of("custom call")
        body |= {"logit_bias": {quote: 50, letter: 100, whole: -100}, "temperature": 0}
        body |= {"reasoning": {"effort": "none"}}
        with server.begin("POST", RESPONSES, body) as response:
            event = next(event for event in events_of(response) if "delta" in event)
    validate("ResponseCustomToolCallInputDeltaEvent", event)
    assert event["delta"] == ""


def test_an_early_failure_keeps_its_status(scripted):
    format_ = {"response_format": {"type": "json_schema", "json_schema": DEAD_END}}
    body = body_of(CHAT) | BAN | format_ | {"reasoning_effort": "none"}
    assert scripted.post(CHAT, body).status == 400


@pytest.mark.parametrize("path", PATHS)
def test_an_oversized_limit_is_clamped(scripted, path):
    assert scripted.post(path, body_of(path, most=2**40) | script()).status == 200


PICTURES = {
    CHAT: {"type": "image_url", "image_url": {"url": "data:,"}},
    MESSAGES: {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": ""},
    },
    RESPONSES: {"type": "input_image", "image_url": "data:,"},
}
STAND_IN = "[An image was left out here: this model reads only text.]"


def result_of(path, content):
    return {
        CHAT: {"role": "tool", "tool_call_id": "a", "content": content},
        MESSAGES: {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "a", "content": content}],
        },
        RESPONSES: {"type": "function_call_output", "call_id": "a", "output": content},
    }[path]


@pytest.mark.parametrize("path", PATHS)
def test_an_image_is_refused_in_a_question_and_left_out_of_a_history(scripted, path):
    def ask(*messages):
        return scripted.post(path, body_of(path, messages) | script())

    def history(content):
        question = {"role": "user", "content": content}
        return question, {"role": "assistant", "content": path}, result_of(path, content)

    refused = ask(history([PICTURES[path]])[0])
    assert refused.status == 400
    assert f'[0].content[0].type "{PICTURES[path]["type"]}"' in refused.json["error"]["message"]

    start = len(scripted.log)
    length, _ = prompt_of(ask(*history(STAND_IN)))
    assert prompt_of(ask(*history([PICTURES[path]]))) == (length, 1)
    wait_until(lambda: "omitted=2" in scripted.log[start:])


def function(path, name, **more):
    named = {"name": name, **more}
    return {"type": "function", **({"function": named} if path == CHAT else named)}


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
def test_allowed_tools_narrow_the_calls_but_not_the_prompt(scripted, path):
    tools = [function(path, "weather", parameters=PARAMETERS), function(path, "maps__find")]

    def ask(mode, *names, pieces=("call",)):
        allowed = {"mode": mode, "tools": [function(path, name) for name in names]}
        choice = {"type": "allowed_tools"} | (
            {"allowed_tools": allowed} if path == CHAT else allowed
        )
        body = body_of(path, most=4) | {"tools": tools, "tool_choice": choice} | script(*pieces)
        reply = scripted.post(path, body | {"chat_template_kwargs": {"enable_thinking": False}})
        validate("CreateChatCompletionResponse" if path == CHAT else "Response", reply.json)
        if path == CHAT:
            calls = reply.json["choices"][0]["message"].get("tool_calls", [])
            return [call["function"]["name"] for call in calls], prompt_of(reply)[1]
        return [item["name"] for item in reply.json["output"] if "name" in item], prompt_of(reply)[
            1
        ]

    assert ask("auto", "weather", "maps__find", "weather")[0] == ["weather"]
    assert ask("auto", "maps__find", pieces=("call", "grouped call")) == (["maps__find"], 1)
    assert ask("auto", "weather", pieces=("text",)) == ([], 1)
    assert ask("required", "maps__find", pieces=("text", "grouped call")) == (["maps__find"], 1)
    assert ask("auto") == ([], 1)


def test_a_chat_takes_back_the_call_that_it_cut_short(scripted):
    tools = {"tools": [function(CHAT, "weather", parameters=PARAMETERS)]}
    body = body_of(CHAT, most=2) | tools | script("text", "half a call")
    [choice] = scripted.post(CHAT, body).json["choices"]
    assert choice["message"]["tool_calls"][0]["function"]["arguments"] == '{"city": "Ro'
    messages = [*ASKED, choice["message"], result_of(CHAT, "Bad JSON")]
    assert scripted.post(CHAT, body_of(CHAT, messages) | tools).status == 200


def test_text_after_a_call_is_joined_to_a_chat_s_content(scripted):
    tools = {"tools": [function(CHAT, "weather", parameters=PARAMETERS)]}
    body = body_of(CHAT, most=3) | tools | script("text", "call", "half a name")
    [whole] = scripted.post(CHAT, body).json["choices"]
    [joined] = join(chunk for _, chunk in scripted.post(CHAT, body | {"stream": True}).events[:-1])
    assert joined["delta"]["content"] == whole["message"]["content"]
    assert whole["message"]["content"].startswith(PIECES["text"])
    assert whole["message"]["content"].endswith('"wea')
