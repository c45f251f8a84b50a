"""Published chat templates, against apply_chat_template of transformers."""

import copy
import json
import random

import pytest
from test_templates import midday, mutate, render_all  # noqa: F401 (an automatic fixture)
from transformers import AutoTokenizer


def tool(name, properties, required):
    parameters = {"type": "object", "properties": properties, "required": required}
    description = f'Runs <{name}> & "more", naïvely'
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def field(kind, **more):
    return {"type": kind, "description": "What it's for", **more}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def call(identifier, name, **arguments):
    return {
        "id": identifier,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }


WEATHER = tool("weather", {"city": field("string"), "unit": field("string", enum=["°C", "K"])}, [])
SEARCH = tool(
    "search",
    {
        "words": field("array", items={"type": "string"}),
        "limit": field("integer", default=10, minimum=0.5),
        "exact": field("boolean", nullable=True),
        "range": field("object", properties={"from": field("number")}, required=["from"]),
        "either": {"oneOf": [field("string"), field("null")], "description": "One of two"},
    },
    ["words"],
)
FIRST = call("call00001", "weather", city="Zürich")
SECOND = call("call00002", "search", words=["a", "歪"], limit=3, exact=True, range={"from": 1e-7})
SYSTEM, QUESTION = say("system", "Be brief.\n"), say("user", "What's the weather?")
RESULTS = [
    say("tool", '{"degrees": 21.5}', tool_call_id="call00001", name="weather"),
    say("tool", "Nothing <found>", tool_call_id="call00002", name="search"),
]
CONVERSATIONS = [
    [QUESTION],
    [SYSTEM, QUESTION],
    [say("developer", "Be brief."), QUESTION],
    [SYSTEM, QUESTION, say("assistant", " Fine. "), say("user", "And tomorrow?")],
    [QUESTION, say("assistant", "Fine."), SYSTEM, QUESTION],
    [QUESTION, QUESTION, say("assistant", "")],
    [say("user", "\u3000歪🦙 e\u0301 ß\r\n{{ x }} \\ \x00\u2028")],
    [QUESTION, say("assistant", "<think>\nHm.\n</think>\n\nFine."), QUESTION],
    [QUESTION, say("assistant", "Fine.", reasoning_content="Hm."), QUESTION],
    [QUESTION, say("assistant", "Fine.", reasoning="Hm.")],
    [QUESTION, say("assistant", None), QUESTION],
    [QUESTION, say("assistant", None, tool_calls=[FIRST]), RESULTS[0]],
    [QUESTION, say("assistant", "", tool_calls=[FIRST], thinking="Hm."), RESULTS[0]],
    [
        SYSTEM,
        QUESTION,
        say("assistant", "Let me see.", tool_calls=[FIRST, SECOND]),
        *RESULTS,
        say("assistant", "Warm.", tool_calls=None),
        QUESTION,
    ],
]
OPTIONS = [
    {},
    {"add_generation_prompt": False},
    {"chat_template_kwargs": {"enable_thinking": False, "date_string": "1 May 2025"}},
    {
        "chat_template_kwargs": {
            "enable_thinking": True,
            "thinking": True,
            "reasoning_effort": "low",
        }
    },
]
REQUESTS = [
    {"messages": messages, "tools": tools, **options}
    for messages in CONVERSATIONS
    for tools in (None, [WEATHER, SEARCH])
    for options in OPTIONS
]


@pytest.fixture(scope="module")
def oracle(small_model):
    return AutoTokenizer.from_pretrained(small_model)


@pytest.fixture(scope="module")
def published(data):
    paths = sorted((data / "chat-templates").glob("*.jinja"))
    assert paths
    return paths


def expected_text(oracle, request, template=None):
    try:
        return oracle.apply_chat_template(
            request["messages"],
            tools=request.get("tools"),
            chat_template=template,
            add_generation_prompt=request.get("add_generation_prompt", True),
            tokenize=False,
            **request.get("chat_template_kwargs", {}),
        )
    except Exception:
        return None


def as_clients_send(request):
    """Arguments become strings, and contents become lists of parts."""
    request = copy.deepcopy(request)
    for message in request["messages"]:
        if isinstance(text := message["content"], str):
            message["content"] = [{"type": "text", "text": part} for part in (text[:3], text[3:])]
        for made in message.get("tool_calls") or []:
            made["function"]["arguments"] = json.dumps(made["function"]["arguments"])
    return request


def test_the_models_own_template(oracle, small_model):
    for request, reply in zip(REQUESTS, render_all(REQUESTS, small_model), strict=True):
        text = expected_text(oracle, request)
        assert reply.get("text") == text, request
        if text:
            assert reply["ids"] == oracle.encode(text, add_special_tokens=False)


def test_published_templates(oracle, small_model, published):
    for path in published:
        source = path.read_text(encoding="utf-8")
        expected = [expected_text(oracle, request, source) for request in REQUESTS]
        assert sum(text is not None for text in expected) >= 20, path.name
        for requests in (REQUESTS, [as_clients_send(request) for request in REQUESTS]):
            replies = render_all(requests, small_model, path)
            for request, reply, text in zip(requests, replies, expected, strict=True):
                assert reply.get("text") == text, (path.name, request, reply.get("error"))


def test_typed_control_tokens_stay_text(oracle, small_model, published):
    """No template writes this token, so only the conversation could bring it in."""
    typed = "<|endoftext|>"
    text = json.dumps({"messages": CONVERSATIONS[-1][1:], "tools": [WEATHER]})
    for word in ("weather", "Zürich", "city", "Warm", "Nothing", "for"):
        text = text.replace(json.dumps(word)[1:-1], typed)
    requests = [json.loads(text), {"messages": [say("user", typed)], "tools": [WEATHER]}]
    for path in published:
        replies = [reply for reply in render_all(requests, small_model, path) if "text" in reply]
        assert replies, path.name
        for reply in replies:
            assert typed in reply["text"]
            assert oracle.convert_tokens_to_ids(typed) not in reply["ids"], path.name


def test_long_conversations_stay_within_the_limits(published):
    turn = [say("user", "Quéstion? " * 60), say("assistant", "Answer. " * 70)]
    request = {"messages": [*turn * 1000, QUESTION], "tools": [WEATHER]}
    variables = request | {"bos_token": "", "eos_token": "", "add_generation_prompt": True}
    requests = [
        {"template": path.read_text(encoding="utf-8"), "variables": variables} for path in published
    ]
    for path, reply in zip(published, render_all(requests), strict=True):
        assert reply.get("text", "").count("Quéstion?") == 60000, (path.name, reply.get("error"))


def test_mutated_templates_never_crash(published):
    chance = random.Random(3)
    variables = REQUESTS[-1] | {"bos_token": "<s>", "eos_token": "</s>"}
    sources = [path.read_text(encoding="utf-8") for path in published]
    requests = [
        {"template": mutate(source, chance), "variables": variables} for source in sources * 40
    ]
    replies = render_all(requests)
    assert sum("text" in reply for reply in replies) > len(replies) / 10
    assert all(reply["error"].startswith("line ") for reply in replies if "error" in reply)
