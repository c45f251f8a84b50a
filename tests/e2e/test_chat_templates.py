"""Published chat templates, against apply_chat_template of transformers."""

import copy
import json
import random
import re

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


def reference_text(oracle, request, template):
    continues = request.get("continue_final_message", False)
    try:
        return oracle.apply_chat_template(
            request["messages"],
            tools=request.get("tools"),
            chat_template=template,
            add_generation_prompt=request.get("add_generation_prompt", not continues),
            continue_final_message=continues,
            tokenize=False,
            **request.get("chat_template_kwargs", {}),
        )
    except Exception:
        return None


def expected_text(oracle, request, template=None):
    """The reference's text, after the changes to messages that docs/templates.md lists."""
    messages = copy.deepcopy(request["messages"])
    for message in messages:
        if message["role"] == "developer" and not re.search("['\"]developer['\"]", template or ""):
            message["role"] = "system"
    if "System role not supported" in (template or "") and messages[0]["role"] == "system":
        messages[:2] = [say("user", "\n\n".join(message["content"] for message in messages[:2]))]
    text = reference_text(oracle, request | {"messages": messages}, template)
    if text is None:
        messages = [message | {"content": message["content"] or ""} for message in messages]
        text = reference_text(oracle, request | {"messages": messages}, template)
    return text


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


def test_null_content_beside_calls_suits_every_template(small_model, published):
    messages = [QUESTION, say("assistant", None, tool_calls=[FIRST]), RESULTS[0]]
    no_calls = [QUESTION, say("assistant", "Fine.", tool_calls=[]), QUESTION]
    requests = [{"messages": m, "tools": [WEATHER]} for m in (messages, no_calls)]
    for path in published:
        if path.stem in ("Kimi-K2-Thinking", "google-gemma-2-2b-it"):
            continue  # They fail on any tool call, in transformers too.
        for reply in render_all([as_clients_send(r) for r in requests], small_model, path):
            assert "text" in reply, (path.name, reply)


def test_mistral_gets_ids_of_nine_characters(small_model, data):
    ids = ["call_" + "a" * 24, "toolu_1", "call00001"]
    results = [say("tool", "Rain", tool_call_id=given) for given in ids]
    turn = say("assistant", None, tool_calls=[call(given, "weather") for given in ids])
    request = {"messages": [QUESTION, turn, *results], "tools": [WEATHER]}
    template = data / "chat-templates" / "mistralai-Mistral-Nemo-Instruct-2407.jinja"
    text = render_all([request], small_model, template)[0]["text"]
    written = re.findall('"id": "([0-9A-Za-z]{9})"', text)
    assert (len(set(written)), written[-1]) == (3, ids[-1])
    assert re.findall('"call_id": "(.*?)"', text) == written


def test_later_instructions_stay_in_place(oracle, small_model, published):
    first, answer, last = say("user", "Aaa"), say("assistant", "Bbb"), say("user", "Ddd")
    late, joined = say("system", "Ccc"), say("user", "Ccc\n\nDdd")
    conversations = [
        [first, answer, late, last],
        [first, answer, say("developer", "Ccc"), last],
        [first, answer, say("user", "Ccc"), say("system", "Ddd")],
        [say("system", "Aaa"), say("developer", "Bbb"), say("system", "Ccc"), last],
    ]
    requests = [{"messages": messages, "tools": [WEATHER]} for messages in conversations]
    moved = 0
    for path in published:
        source = path.read_text(encoding="utf-8")
        replies = render_all(requests, small_model, path)
        for reply in replies:
            found = re.findall("Aaa|Bbb|Ccc|Ddd", reply.get("text", ""))
            assert found == ["Aaa", "Bbb", "Ccc", "Ddd"], (path.name, reply.get("error"))
        text = expected_text(oracle, requests[0], source)
        if not re.search("Bbb.*Ccc", text or "", re.DOTALL):
            text = expected_text(
                oracle, requests[0] | {"messages": [first, answer, joined]}, source
            )
            moved += 1
        assert replies[0]["text"] == text, path.name
    assert 0 < moved < len(published)


def test_a_last_message_is_continued(oracle, small_model, published):
    endings = [say("assistant", text) for text in ("It is", "It is ", "weather", "歪\n\n")]
    endings.append(say("assistant", "It is", reasoning_content="Hm."))
    requests = [
        {"messages": [QUESTION, end], "tools": [WEATHER], "continue_final_message": True}
        for end in endings
    ]
    for path in published:
        source = path.read_text(encoding="utf-8")
        for request, reply in zip(requests, render_all(requests, small_model, path), strict=True):
            assert reply["text"] == expected_text(oracle, request, source), path.name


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
