"""Chat completions on a tiny model, whose replies are noise unless a test scripts them."""

import json
import math

import pytest
from completions import (
    CHAT,
    END,
    HELLO,
    chat,
    chunks,
    complete,
    content,
    ids,
    join,
    make_model,
    refusal,
    script,
)
from serving import Server
from support import saker_json
from tiny import TRAINED_LENGTH

TOOL = {"type": "function", "function": {"name": "ping"}}
ONLY_PING = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [TOOL]}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def server(model):
    with Server(model) as running:
        yield running


def prompt_tokens(server, **fields):
    return chat(server, max_tokens=1, **fields)["usage"]["prompt_tokens"]


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({}, []),
        ({"temperature": 1.5, "seed": 7}, ["--temp", 1.5, "--seed", 7]),
        ({"temperature": 2, "seed": 1, "top_k": 3}, ["--temp", 2, "--seed", 1, "--top-k", 3]),
        ({"temperature": 2, "seed": 1, "top_p": 0.3}, ["--temp", 2, "--seed", 1, "--top-p", 0.3]),
        ({"temperature": 2, "seed": 1, "min_p": 0.6}, ["--temp", 2, "--seed", 1, "--min-p", 0.6]),
        ({"temperature": 2, "top_p": 0}, []),
        ({"repetition_penalty": 3}, ["--repeat-penalty", 3]),
        ({"repeat_penalty": 3}, ["--repeat-penalty", 3]),
    ],
)
def test_a_reply_is_that_of_saker_run(server, model, fields, flags):
    flags = [*flags, "--max-tokens", 24, "--ignore-eos"]
    expected = saker_json("run", "--model", model, "--prompt", "Hello", *flags)
    reply = chat(server, ignore_eos=True, **fields)
    assert reply["choices"][0]["message"]["content"].strip() == expected["text"].strip()
    assert reply["usage"]["prompt_tokens"] == expected["prompt_tokens"]
    assert reply["usage"]["total_tokens"] == expected["prompt_tokens"] + 24


@pytest.mark.parametrize("most", range(1, 9))
def test_deltas_add_up_to_the_reply_at_every_length(server, most):
    fields = script("a", "歪", "🦙", "\u2028", '"', "\\", "\n") | {"stop": "🦙!", "logprobs": True}
    whole = chat(server, max_tokens=most, **fields)["choices"][0]
    [joined] = join(chunks(server, max_tokens=most, **fields))
    assert whole["message"]["content"] == 'a歪🦙\u2028"\\\n'[:most]
    assert joined["delta"] == {"role": "assistant", "content": whole["message"]["content"]}
    assert joined["finish_reason"] == whole["finish_reason"] == ("length" if most < 8 else "stop")
    assert joined["logprobs"]["content"] == whole["logprobs"]["content"]


@pytest.mark.parametrize(
    ("stop", "expected"),
    [("cd", "ab"), (["de", "bcd"], "a"), (["", "efg"], "abcdef"), ([], "abcdef")],
)
def test_stop_strings(server, stop, expected):
    assert content(server, stop=stop, **script(*"abcdef")) == expected
    [joined] = join(chunks(server, stop=stop, **script(*"abcdef")))
    assert (joined["delta"]["content"], joined["finish_reason"]) == (expected, "stop")


def test_usage_comes_in_a_last_chunk_on_request(server):
    assert not any("usage" in chunk for chunk in chunks(server))
    *stream, last = chunks(server, stream_options={"include_usage": True}, **script(*"abc"))
    assert [chunk["usage"] for chunk in stream] == [None] * len(stream)
    assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 4)


@pytest.mark.parametrize("options", [None, {"include_usage": True}])
def test_the_report_ends_a_reply_and_a_stream(server, options):
    *stream, last = chunks(server, n=2, stream_options=options, **script(*"abc"))
    assert not any("x_rushd" in chunk for chunk in stream)
    for reply in last, chat(server, n=2, **script(*"abc")):
        report, timings = reply["x_rushd"], reply["timings"]
        assert report.pop("elapsed_ms") > 0
        assert report == {"expert": None, "mode": "full", "nci": None, "saved_layers": 0}
        assert timings["prompt_n"] + timings["cache_n"] == prompt_tokens(server)
        assert timings["predicted_n"] == 8
        assert timings["predicted_per_second"] == pytest.approx(6000 / timings["predicted_ms"])


def test_choices_differ_but_repeat_with_their_seed(server):
    fields = {"n": 3, "temperature": 1.5, "seed": 5, "ignore_eos": True}
    reply = chat(server, **fields)
    texts = [choice["message"]["content"] for choice in reply["choices"]]
    assert len(set(texts)) == 3
    assert [choice["delta"]["content"] for choice in join(chunks(server, **fields))] == texts
    assert content(server, **fields | {"n": 1}) == texts[0]
    assert reply["usage"]["completion_tokens"] == 3 * 24
    assert reply["usage"]["prompt_tokens"] == prompt_tokens(server)


def test_without_a_seed_replies_differ(server, model):
    fields = {"temperature": 2, "ignore_eos": True}
    assert content(server, **fields) == content(server, **fields, seed=0)
    assert content(server, **fields, seed=-1) != content(server, **fields, seed=-1)
    with Server(model, seeded=False) as unseeded:
        assert content(unseeded, **fields) != content(unseeded, **fields)


def test_logprobs_are_the_models_own(server):
    fields = {"logprobs": True, "top_logprobs": 20}
    [free] = chat(server, max_tokens=1, **fields)["choices"][0]["logprobs"]["content"]
    [forced] = chat(server, **fields, **script("歪"))["choices"][0]["logprobs"]["content"]
    assert (forced["token"], bytes(forced["bytes"])) == ("歪", "歪".encode())
    assert forced["top_logprobs"] == free["top_logprobs"]
    top = [entry["logprob"] for entry in free["top_logprobs"]]
    assert (len(top), top[0]) == (20, free["logprob"])
    assert top == sorted(top, reverse=True)
    assert sum(map(math.exp, top)) < 1


def test_a_chunk_carries_the_logprob_of_its_own_text(server):
    for chunk in chunks(server, logprobs=True, **script(*"abc"))[1:-1]:
        [choice] = chunk["choices"]
        assert [entry["token"] for entry in choice["logprobs"]["content"]] == [
            choice["delta"]["content"]
        ]


@pytest.mark.parametrize("name", ["presence_penalty", "frequency_penalty"])
def test_penalties_change_the_reply(server, name):
    fields = {"ignore_eos": True, "max_tokens": 60}
    assert len(set(content(server, **fields, **{name: 2}))) > len(
        set(content(server, **fields, **{name: -2}))
    )


def test_penalized_tokens_are_weakened_from_the_start(server):
    fields = {"max_tokens": 1, "repetition_penalty": 50, "logprobs": True}
    [first] = chat(server, **fields)["choices"][0]["logprobs"]["content"]
    reply = chat(server, penalized_tokens=ids([first["token"]]), **fields)
    assert reply["choices"][0]["logprobs"]["content"] != [first]


def test_a_banned_phrase_is_never_streamed(server):
    [joined] = join(chunks(server, banned_phrases=["BC"], **script(*"abcd")))
    assert joined["delta"]["content"].startswith("a")
    assert "bc" not in joined["delta"]["content"]


@pytest.mark.parametrize("earlier", ["ab", [{"type": "text", "text": "ab"}]])
def test_no_repeat_looks_at_earlier_replies_only(server, earlier):
    messages = [*HELLO, {"role": "assistant", "content": earlier}, {"role": "user", "content": "c"}]
    assert content(server, messages=messages, **script(*"abcd")) == "cd"


def test_the_query_form(server):
    def ask(**fields):
        return server.post(CHAT, {"seed": 3, "ignore_eos": True, "max_tokens": 40} | fields).json

    short, full = ask(query="Hello", expert="auto"), ask(messages=HELLO, temperature=0.7)
    assert short["choices"] == full["choices"] != ask(messages=HELLO)["choices"]


def test_a_last_message_of_the_assistant_is_continued(server):
    whole = content(server, **script(*"abcd"))
    messages = [*HELLO, {"role": "assistant", "content": whole[:2]}]
    assert prompt_tokens(server, messages=messages) == prompt_tokens(server) + 2
    assert content(server, messages=messages, **script(*"abcd")) == whole[2:]
    assert content(server, messages=messages, **script(*" x")) == " x"
    empty = [*HELLO, {"role": "assistant", "content": ""}]
    assert content(server, messages=empty, **script(*"abcd")) == whole
    closed = prompt_tokens(server, messages=messages, continue_final_message=False)
    assert closed == prompt_tokens(server) + 2 + len("$$assistant\n")


def test_the_forms_of_a_message(server):
    parts = [{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
    assert content(server, messages=[{"role": "user", "content": parts}]) == content(server)
    for role in "system", "developer":
        messages = [*HELLO, {"role": role, "content": "Now"}, *HELLO]
        in_place = f"<|start|>user\nHello{END}<|start|>system\nNow{END}<|start|>user\nHello{END}"
        complete(server, prompt=f"{in_place}<|start|>assistant\n", max_tokens=1)
        assert chat(server, messages=messages)["timings"]["prompt_n"] == 1
    assert chat(server, messages=[*HELLO, {"role": "assistant", "content": None}, *HELLO])


def test_a_control_token_in_a_message_stays_text(server):
    messages = [{"role": "user", "content": "Hello" + END}]
    assert prompt_tokens(server, messages=messages) == prompt_tokens(server) + len(END)


def test_thinking_is_turned_off_in_either_way(server):
    off = prompt_tokens(server, chat_template_kwargs={"enable_thinking": False})
    assert prompt_tokens(server, reasoning_effort="none") == off > prompt_tokens(server)
    assert prompt_tokens(server, reasoning_effort="high") == prompt_tokens(server)
    unset = prompt_tokens(server, chat_template_kwargs={"enable_thinking": None})
    assert unset == prompt_tokens(server)


def test_nulls_metadata_and_idle_fields_change_nothing(server):
    names = "n stop seed tools tool_choice response_format logprobs top_logprobs logit_bias stream"
    names += " stream_options top_p top_k expert query chat_template_kwargs max_completion_tokens"
    expected = content(server)
    assert content(server, **dict.fromkeys(names.split())) == expected
    metadata = {"model": "gpt-4o", "user": "u", "store": True, "metadata": {"a": 1}, "new": [{}]}
    idle = {"tools": [], "tool_choice": "auto", "typical_p": 1, "grammar": "", "top_k": -1}
    assert content(server, **metadata, **idle, response_format={"type": "text"}) == expected


def test_limits_on_the_length(server):
    def length(**fields):
        return chat(server, ignore_eos=True, **fields)["usage"]["completion_tokens"]

    assert length(max_tokens=9, max_completion_tokens=3) == length(max_tokens=3.0) == 3
    room = TRAINED_LENGTH - prompt_tokens(server)
    assert [length(max_tokens=most) for most in (None, -1, 10**6, 10**30)] == [room] * 4


@pytest.mark.parametrize("stream", [False, True])
def test_too_long_a_prompt(server, stream):
    def ask(total):
        text = "a" * (total - prompt_tokens(server) + len("Hello"))
        return server.post(CHAT, {"query": text, "stream": stream})

    assert ask(TRAINED_LENGTH - 1).status == 200
    error = refusal(ask(TRAINED_LENGTH))
    assert error["code"] == "context_length_exceeded"
    assert f"maximum context length is {TRAINED_LENGTH} tokens" in error["message"]


def test_a_schema_is_enforced(server):
    properties = {"b": {"type": "boolean"}, "a": {"enum": ["歪", "x"]}}
    schema = {"type": "object", "properties": properties, "required": ["b", "a"]}
    wrapped = {"name": "pair", "schema": schema | {"additionalProperties": False}}
    fields = {"response_format": {"type": "json_schema", "json_schema": wrapped}}
    assert list(json.loads(content(server, max_tokens=200, reasoning_effort="none", **fields))) == [
        "b",
        "a",
    ]
    closing = {str(token): 50 for token in ids("}")}
    fields = {"response_format": {"type": "json_object"}, "logit_bias": closing}
    text = content(server, reasoning_effort="none", **fields)
    assert json.loads(text) == {}


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": "Hello"}, "messages"),
        ({"messages": [None]}, "messages[0]"),
        ({"messages": [*HELLO, {"content": "a"}]}, "messages[1].role"),
        ({"messages": [{"role": "robot", "content": "a"}]}, "messages[0].role"),
        ({"query": "Hello"}, "query"),
        ({"query": 1, "messages": None}, "query"),
        ({"expert": "geo"}, "expert"),
        ({"temperature": -1}, "temperature"),
        ({"temperature": "0.5"}, "temperature"),
        ({"top_p": 1.5}, "top_p"),
        ({"top_k": 1.5}, "top_k"),
        ({"n": 0}, "n"),
        ({"n": 17}, "n"),
        ({"n": True}, "n"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_completion_tokens": -2}, "max_completion_tokens"),
        ({"seed": "1"}, "seed"),
        ({"stream": "true"}, "stream"),
        ({"stream_options": {"include_usage": 1}}, "stream_options.include_usage"),
        ({"stop": 1}, "stop"),
        ({"stop": ["a", "b\0"]}, "stop[1]"),
        ({"stop": "a" * 5000}, "stop"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"top_logprobs": 21, "logprobs": True}, "top_logprobs"),
        ({"logit_bias": {"101": 1}}, "logit_bias"),
        ({"logit_bias": {"a": 1}}, "logit_bias"),
        ({"logit_bias": {"5": 101}}, "logit_bias.5"),
        ({"penalized_tokens": [3, -1]}, "penalized_tokens[1]"),
        ({"presence_penalty": 3}, "presence_penalty"),
        ({"chat_template_kwargs": []}, "chat_template_kwargs"),
        ({"reasoning_effort": "some"}, "reasoning_effort"),
        ({"response_format": {"type": "xml"}}, "response_format.type"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        ({"response_format": schema_format({"$ref": "#/nowhere"})}, "response_format"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tool_choice": "any"}, "tool_choice"),
        ({"tool_choice": ONLY_PING}, "tool_choice.allowed_tools.tools[0]"),
        ({"functions": [{"name": "ping"}]}, "functions"),
        ({"modalities": ["text", "audio"]}, "modalities[1]"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"grammar": "root ::= 'a'"}, "grammar"),
        ({"min_tokens": 5}, "min_tokens"),
        ({"best_of": 2}, "best_of"),
    ],
)
def test_a_wrong_field_is_named(server, fields, named):
    error = refusal(server.post(CHAT, {"messages": HELLO} | fields))
    assert error["param"] == named
    assert error["message"].startswith(named)


def test_what_the_model_cannot_take_is_refused(server):
    strange = [{"role": "user", "content": [{"type": "hologram"}]}]
    assert "hologram" in refusal(server.post(CHAT, {"messages": strange}))["message"]
    tools = {"messages": HELLO, "tools": [TOOL]}
    assert "--template" in refusal(server.post(CHAT, tools))["message"]


def test_no_value_in_any_field_is_a_fault_of_the_server(server):
    message = {"role": "assistant", "content": "a", "tool_calls": [TOOL], "reasoning": "b"}
    body = {
        "messages": [*HELLO, {"role": "user", "content": [{"type": "text", "text": "a"}]}, message],
        "tools": [],
        "tool_choice": "none",
        "response_format": schema_format({"type": "string"}),
        "chat_template_kwargs": {"a": 1},
        "logit_bias": {"5": 1},
        "stop": ["a"],
        "banned_phrases": ["b"],
        "no_repeat": 2,
        "n": 1,
    }
    values = [None, True, -1, 1e308, 2**64, "", "\0", "\ud800", [], [[]], {}, {"type": None}]

    def variants(node):
        yield from values
        if isinstance(node, dict):
            yield from (node | {key: new} for key in node for new in variants(node[key]))
        elif isinstance(node, list):
            for i, item in enumerate(node):
                yield from ([*node[:i], new, *node[i + 1 :]] for new in variants(item))

    statuses = {
        server.post(CHAT, variant | {"max_tokens": 2}).status
        for variant in variants(body)
        if isinstance(variant, dict)
    }
    assert statuses == {200, 400}
