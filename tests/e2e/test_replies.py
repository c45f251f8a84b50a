"""Reasoning and tool calls, on scripted tokens. The driver also cuts each text in several ways."""

import json
import random
import re

import jsonschema
import pytest
from real_tools import REAL_TOOLS
from replies import (
    AUTO,
    FAMILIES,
    INTEGER,
    MARKER_KINDS,
    NONE,
    NOW,
    QUESTION,
    REQUIRED,
    SEARCH,
    STRING,
    TOOLS,
    WEATHER,
    Family,
    calls,
    joined,
    strict,
    summary,
    tool,
    write_sentencepiece_tokenizer,
)
from transformers.utils.chat_template_utils import _compile_jinja_template

ANSWER = {
    "type": "object",
    "properties": {"name": STRING, "age": INTEGER},
    "required": ["name", "age"],
    "additionalProperties": False,
}
ZURICH = ("weather", {"city": "Zürich 歪🦙", "unit": "°C"})
CALLS = [
    [("now", {})],
    [ZURICH],
    [("weather", {"unit": "K", "city": "123"})],
    *[
        [("weather", {"city": text})]
        for text in ("", "true", '"a"', "  x\n\n\ty \n", "\n", "\\n \x01 <b> & </", "<![CDAT")
    ],
    [("weather.search", {"words": [], "limit": 3, "exact": True, "note": None, "size": 2})],
    [("weather.search", {"exact": False, "note": "a", "limit": 50, "words": [], "code": "AB1"})],
    [ZURICH, ("now", {}), ZURICH],
]
NESTED = [("weather.search", {"words": ["it's", '"歪"\n'], "limit": 1, "range": {"from": -1.5}})]
HERMES_CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Bern"}}\n</tool_call>'
BERN = ("weather", {"city": "Bern"})


@pytest.fixture(scope="module")
def family(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    return lambda name, kind="added": Family.make(name, kind, data, folder)


def every_family(test):
    return pytest.mark.parametrize("kind", MARKER_KINDS)(
        pytest.mark.parametrize("name", FAMILIES)(test)
    )


def written_turn(model, made, content="", reasoning=""):
    """What the template writes after the prompt, for an assistant's turn."""
    template = _compile_jinja_template(model.template.read_text(encoding="utf-8"))
    turn = {"role": "assistant", "content": content, "reasoning_content": reasoning}
    turn["tool_calls"] = [
        {"id": "Call00001", "function": {"name": n, "arguments": a}} for n, a in made
    ]
    given = {"tools": TOOLS, "eos_token": ""}
    prompt = template.render(messages=[QUESTION], add_generation_prompt=True, **given)
    whole = template.render(messages=[QUESTION, turn], **given)
    assert whole.startswith(prompt)
    return re.sub(r"(<\|im_end\|>|<\|eot_id\|>)\s*$", "", whole[len(prompt) :])


def xml_call(name, **arguments):
    members = "".join(f"<parameter={key}>{text}</parameter>\n" for key, text in arguments.items())
    return f"<tool_call>\n<function={name}>\n{members}</function>\n</tool_call>"


@every_family
def test_what_a_template_writes_is_read_and_accepted(family, name, kind):
    model = family(name, kind)
    reasoning = "Hm <tool_call> 歪" if "<think>" in FAMILIES[name][1] else ""
    prose = "" if name in ("llama3", "hermes3", "mistral") else "Let me < see."
    cases = [
        (made, content, choice)
        for made in [*CALLS, NESTED]
        for content, choice in ((prose, AUTO), ("", REQUIRED))
        if name != "llama3" or len(made) == 1
    ]
    spoken = reasoning if kind == "plain" else reasoning.replace("<tool_call>", "then")
    requests = [
        {"text": written_turn(model, made, content, spoken), "tool_choice": choice}
        for made, content, choice in cases
    ]
    for (made, content, _), answer in zip(cases, model.ask_all(requests), strict=True):
        assert summary(answer) == (spoken, content, made), answer["text"]
        assert made[0][1] or ["arguments", "{}"] in answer["parts"]
        # This template prints lists as Python does, and the grammar asks for JSON instead.
        assert answer["accepted"] == (name != "minicpm5" or made != NESTED), answer["text"]


@pytest.mark.parametrize("name", FAMILIES)
def test_calls_that_break_a_rule_are_masked(family, name):
    model = family(name)
    swapped = ("weather", {"unit": "K", "city": "Bern"})
    cases = [
        ([("rain", {})], {}),
        ([("weather", {})], {}),
        ([("weather", {"city": "Bern", "unit": "F"})], {}),
        ([("weather", {"city": "Bern", "day": "1"})], {}),
        ([("weather.search", {"words": [], "limit": 51})], {}),
        ([("weather.search", {"words": [], "limit": 1, "code": "A1"})], {}),
        ([swapped], {"tools": [strict(WEATHER)]}),
        ([BERN], {"tool_name": "now"}),
    ]
    if name == "llama3":  # Its template could not write two calls back.
        assert not model.ask(text=written_turn(model, [BERN]) * 2)["accepted"]
    else:
        cases += [([BERN, BERN], {"single_call": True}), ([BERN, BERN], {"tool_name": "weather"})]
    requests = [{"text": written_turn(model, made, "", "Hm")} | more for made, more in cases]
    for answer in model.ask_all(requests):
        assert not answer["accepted"], answer["text"]
    text = written_turn(model, [BERN], "", "Hm")
    assert model.ask(text=text, tool_name="weather", tools=[NOW, strict(WEATHER)])["accepted"]
    assert model.ask(text="No.", think=False)["accepted"]
    assert not model.ask(text="No.", think=False, tool_choice=REQUIRED)["accepted"]


SYNTAXES = ["qwen2.5", "llama3", "mistral", "qwen3.5", "minicpm5", "glm5.2"]
REAL = [{"name": name, "parameters": schema} for name, (schema, _) in REAL_TOOLS.items()]


@pytest.mark.parametrize("name", SYNTAXES)
def test_the_tools_that_users_bring(family, name):
    model = family(name, "plain")
    made = [(tool, arguments) for tool, (_, samples) in REAL_TOOLS.items() for arguments in samples]
    if name == "minicpm5":  # It prints lists as Python does, and the grammar asks for JSON.
        made = [c for c in made if not any(isinstance(v, list | dict) for v in c[1].values())]
    requests = [{"text": written_turn(model, [call], "", "Hm"), "tools": REAL} for call in made]
    for call, answer in zip(made, model.ask_all(requests), strict=True):
        jsonschema.validate(call[1], REAL_TOOLS[call[0]][0])
        assert json.dumps(summary(answer)[2]) == json.dumps([call])
        assert answer["accepted"], answer["text"]


@pytest.mark.parametrize("name", ["qwen2.5", "qwen3-coder"])
def test_no_argument_comes_twice(family, name):
    model = family(name)
    text = written_turn(model, [("Grep", {"-n": True, "pattern": "a", "-i": True})])
    once, twice = model.ask_all(
        {"text": t, "tools": REAL} for t in (text, text.replace("-i", "-n"))
    )
    assert (once["accepted"], twice["accepted"]) == (True, False)


def test_a_value_that_may_be_a_string_ends_at_its_closing_tag(family):
    either = {"anyOf": [STRING | {"maxLength": 3}, {"type": "array"}]}
    texts = ['["a"]', "[1]", '["</parameter>"]', '[{"</parameter>": 1}]']
    tools = [tool("f", {"a": either})]
    requests = [{"text": xml_call("f", a=f"\n{text}\n"), "tools": tools} for text in texts]
    answers = family("qwen3-coder").ask_all(requests)
    assert [answer["accepted"] for answer in answers] == [True, True, False, False]


HINTS = [
    *['"', '"', "}", "]", ",", "\n", " ", "1", "true", "None", "AB1", "歪", "<", "</", "]]>"],
    *["<think>", "</think>", "<tool_call>", "</tool_call>", '{"name":', "<function=", "<![CDATA["],
    *["\n</parameter>", "</parameter>", "</param>", "]]></param>", "</arg_value>", "</function>"],
    *['<function name="', "<|python_tag|>", "[TOOL_CALLS]", "0", "1.5", "[", "[1]", "null"],
]
OPEN = tool("open", {"a": INTEGER, "any": {}}, additionalProperties={"type": "boolean"})
MIXED = {
    "a": {"anyOf": [STRING | {"maxLength": 3}, INTEGER | {"minimum": 5}, {"type": "array"}]},
    "b": {"enum": ["1", "null", 2, True, [1, 2]]},
    "c": {"type": ["string", "integer"], "pattern": "^[01.]{1,3}$"},
}
WALKS = [
    {"tool_name": "mixed", "tools": [tool("mixed", MIXED, MIXED)]},
    {"tool_choice": REQUIRED, "tools": [*TOOLS, OPEN, tool("bare")]},
    {"tool_choice": REQUIRED, "tools": [strict(t) for t in [*TOOLS, OPEN]], "single_call": True},
    {"tool_name": "weather.search"},
    {"tool_choice": AUTO},
    {"tool_choice": AUTO, "schema": ANSWER},
    {"tool_choice": NONE, "schema": ANSWER},
]


def check_walks(model, count):
    requests = [{"walks": count, "hints": HINTS, "tools": TOOLS} | walk for walk in WALKS]
    for request, answer in zip(requests, model.ask_all(requests), strict=True):
        schemas = {t["function"]["name"]: t["function"].get("parameters") for t in request["tools"]}
        assert len(answer["replies"]) == count
        for reply in answer["replies"]:
            made, content = calls(reply), joined(reply, "content")
            assert ["broken", ""] not in reply["parts"], reply
            for name, arguments in made:
                jsonschema.validate(arguments, schemas[name] or {"const": {}})
            if "tool_name" in request:
                assert [name for name, _ in made] == [request["tool_name"]], reply
            if request.get("tool_choice", REQUIRED) == REQUIRED:
                assert (bool(made), content) == (True, ""), reply
                assert len(made) == 1 or not request.get("single_call")
            elif "schema" in request and not made:
                jsonschema.validate(json.loads(content), ANSWER)
            elif "schema" in request:
                assert (request["tool_choice"], content) == (AUTO, ""), reply


@pytest.mark.parametrize("kind", ["special", "plain"])
@pytest.mark.parametrize("name", [*SYNTAXES, "qwen3", "glm4.6"])
def test_random_walks_give_valid_calls(family, name, kind):
    check_walks(family(name, kind), 6)


def test_a_sentencepiece_vocabulary(data, tmp_path):
    stem, markers = FAMILIES["qwen3.5"]
    model = Family(stem, tmp_path / "pieces.json", data / "chat-templates" / f"{stem}.jinja")
    write_sentencepiece_tokenizer(markers, model.tokenizer)
    answer = model.ask(text=written_turn(model, CALLS[-1], "Well.", "Hm"))
    assert answer["accepted"]
    assert summary(answer) == ("Hm", "Well.", CALLS[-1])
    check_walks(model, 4)


def test_a_real_vocabulary_without_markers(data, small_model):
    template = data / "chat-templates" / "Qwen-Qwen2.5-7B-Instruct.jinja"
    model = Family("qwen2.5", small_model / "tokenizer.json", template)
    answer = model.ask(text=written_turn(model, CALLS[-1], "Well."))
    assert answer["accepted"]
    assert summary(answer) == ("", "Well.", CALLS[-1])
    check_walks(model, 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Plain <tool_cal \n", ("", "  Plain <tool_cal \n", [])),
        ("\n<think> a\n b \t</think>\r\n \n c ", ("a\n b", "c ", [])),
        ("<think></think>", ("", "", [])),
        ("<think>a</thin", ("a</thin", "", [])),
        ("<<think>a</think>", ("", "<<think>a</think>", [])),
        ("a <think>b</think>", ("", "a <think>b</think>", [])),
        ("<think>a</think><think>b</think>", ("a", "<think>b</think>", [])),
        (f"<think>a</think>So:\n{HERMES_CALL}\n{HERMES_CALL}\n", ("a", "So:", [BERN, BERN])),
        (f"So <{HERMES_CALL} done", ("", "So < done", [BERN])),
        ('<tool_call>{ "name" :"now","arguments":{ \n} } </tool_call>', ("", "", [("now", {})])),
        ('<tool_call>{"name": "now"}</tool_call>', ("", "", [("now", {})])),
        (HERMES_CALL.removesuffix("}\n</tool_call>"), ("", "", [BERN])),
        (
            HERMES_CALL.replace("Bern", "</tool_call>"),
            ("", "", [("weather", {"city": "</tool_call>"})]),
        ),
        (f"<tool_call>{HERMES_CALL}", ("", "<tool_call>", [BERN])),
    ],
)
def test_parts_arrive_however_they_are_spaced(family, text, expected):
    assert summary(family("qwen3", "special").ask(text=text)) == expected


def test_text_that_does_not_parse_is_content(family):
    texts = ["<tool_call>", "Use <tool_call> tags. ", '<tool_call>\n{"name": "wea']
    texts.append(HERMES_CALL.replace("weather", "rain"))
    for wrong in ("{'a': 1}", "[]", '{"a": 01}', '{"a": NaN}', '{"a": 1,}', '{"\n": 1}', "{} 1"):
        texts.append("So: " + HERMES_CALL.replace('{"city": "Bern"}', wrong))
    for text, answer in zip(
        texts, family("qwen3").ask_all({"text": t} for t in texts), strict=True
    ):
        assert summary(answer) == ("", text, [])
    for name, text in [
        ("qwen3-coder", "<tool_call>\n<function=now>\nwhat?\n</function>\n</tool_call>"),
        ("glm4.6", "<tool_call>now and then</tool_call>"),
        ("minicpm5", "<function now at 0x10>"),
        ("llama3", '{"name": "Bob", "age": 3}'),
        ("mistral", '[TOOL_CALLS][{"name": "now", "arguments": {}, "id": "a b"}]'),
    ]:
        assert summary(family(name).ask(text=text)) == ("", text, [])


def test_arguments_are_json_exactly_when_python_says_so(family):
    chance = random.Random(5)
    pieces = ["[", "]", "{", "}", ",", ":", '"', '"a"', '"a":', "0", "1", "-", ".", "e", "+", " "]
    pieces += ["true", "null", "\\", "u00e9", "\t"]
    values = ["".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in range(900)]
    values += ['[1.5e+3, -0, {"a": [false]}, "\\u00e9\\/"]', "1e5e5", '"\\u12"', '"\\x"']
    texts = [HERMES_CALL.replace('"Bern"', value) for value in values]
    valid = 0
    for text, answer in zip(texts, family("qwen3").ask(scripts=texts)["replies"], strict=True):
        try:
            expected = [("weather", json.loads(text.splitlines()[1])["arguments"])]
        except json.JSONDecodeError:
            expected = []
        assert calls(answer) == expected, text
        valid += len(expected)
    assert valid > 30


@pytest.mark.parametrize("name", SYNTAXES)
def test_a_reply_may_be_cut_short_anywhere(family, name):
    model = family(name, "plain")
    text = written_turn(model, [ZURICH], "", "Hm")
    answer = model.ask(scripts=[text[:end] for end in range(1, len(text) + 1)])
    *short, whole = answer["replies"]
    for answer in short:
        names = [part for part, _ in answer["parts"]]
        assert names.count("call") == names.count("end") + names.count("broken")
        assert joined(whole, "arguments").startswith(joined(answer, "arguments"))
        assert calls(answer) in ([], [ZURICH])
        assert "call" not in names or "content" not in names
    assert any(joined(answer, "arguments").endswith('"Zür') for answer in short)


def test_broken_utf8_is_replaced(family):
    text = b"<think>\xe6\xad</think>\x80" + HERMES_CALL.encode().replace(
        b"Bern", b"\xff\xed\xa0\x80"
    )
    answer = family("qwen3").ask(bytes=list(text + "🦙".encode()[:3]))
    reasoning, content, [(_, arguments)] = summary(answer)
    assert (reasoning, content, set(arguments["city"])) == ("\ufffd", "\ufffd" * 2, {"\ufffd"})


def test_long_replies_that_almost_match(family):
    """Each would take minutes if any text were read again for each byte."""
    count = 50_000
    deep = HERMES_CALL.replace('"Bern"', "[" * count + "]" * count)
    texts = [" " * count + "a", "<tool_call" * count, "<tool_call>" * count, deep]
    answers = family("qwen3").ask(scripts=texts)["replies"]
    assert [joined(answer, "content") for answer in answers] == [*texts[:3], ""]
    assert answers[-1]["parts"][-1] == ["end", ""]


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (STRING, "\n  a\n\n b \n\n", "  a\n\n b \n"),
        (STRING, " a ", " a "),
        (STRING, "\n\n\n\n", "\n\n"),
        (STRING, "\n007\n", "007"),
        (STRING, '\n{"a": 1}\n', '{"a": 1}'),
        (INTEGER, "\n 7 \n", 7),
        (INTEGER, "\nseven\n", "seven"),
        ({"type": "number"}, "\n1e-07\n", 1e-7),
        ({"type": "boolean"}, "\nFalse\n", False),
        ({"type": ["string", "null"]}, "\nnull\n", None),
        ({"type": ["string", "null"]}, "\n12\n", "12"),
        ({"type": ["string", "null"]}, '\n"a"\n', '"a"'),
        ({"type": ["string", "integer"]}, "\n1.5\n", "1.5"),
        ({"type": ["string", "array"], "items": STRING}, "\n[1]\n", "[1]"),
        ({"type": ["string", "object"]}, '\n{ "a \\" "  : 1}\n', {'a " ': 1}),
        ({"enum": ["1", "2"]}, "\n1\n", "1"),
        ({"allOf": [{"minLength": 1}, STRING]}, "\n1\n", "1"),
        ({}, "\n[1]\n", [1]),
        ({}, "\n[1\n", "[1"),
        ({"type": "array"}, '\n["</parameter>"]\n', ["</parameter>"]),
        ({"type": "object"}, "\n{'a': [None, 'True\\'\"\\x01']}\n", {"a": [None, "True'\"\x01"]}),
    ],
)
def test_xml_parameters_are_typed_by_the_schema(family, schema, text, value):
    request = {"text": xml_call("f", a=text), "tools": [tool("f", {"a": schema})]}
    assert json.dumps(summary(family("qwen3-coder").ask(**request))[2]) == json.dumps(
        [("f", {"a": value})]
    )


def test_other_openings_that_models_use(family):
    text = xml_call("weather", city="\nBern").removeprefix("<tool_call>\n")
    answers = [family("qwen3-coder").ask(text=text)]
    call = '"name": "weather", "parameters": {"city": "Bern"}}'
    starts = ["<|python_tag|>{", '{"type": "function", ']
    answers += family("llama3").ask_all({"text": start + call} for start in starts)
    for answer in answers:
        assert answer["accepted"]
        assert summary(answer) == ("", "", [BERN])
    for text in ("Write {" + call, '{"names": {"name": 1}}', '{"type": "fun"}', "{", ""):
        answer = family("llama3").ask(text=text)
        assert answer["accepted"]
        assert summary(answer) == ("", text, [])


def test_calls_in_a_list(family):
    call = '{"name": "weather", "arguments": {"city": "Bern"}}'
    cases = [
        (f"So:[TOOL_CALLS] [{call}, {call}]", True, "So:", [BERN, BERN]),
        (f"[TOOL_CALLS][\n{call} ,{call}\n]\n", False, "", [BERN, BERN]),
        (f"[TOOL_CALLS][{call}][TOOL_CALLS][{call}]", False, "", [BERN, BERN]),
        (f"[TOOL_CALLS][{call}", False, "", [BERN]),
        (f"[TOOL_CALLS][{call}, 1]", False, ", 1]", [BERN]),
        ("[TOOL_CALLS][]", False, "[TOOL_CALLS][]", []),
    ]
    answers = family("mistral", "special").ask_all({"text": text} for text, *_ in cases)
    for (text, accepted, content, made), answer in zip(cases, answers, strict=True):
        assert (answer["accepted"], *summary(answer)) == (accepted, "", content, made), text


@pytest.mark.parametrize("kind", MARKER_KINDS)
@pytest.mark.parametrize(
    ("name", "settings", "allowed"),
    [
        ("qwen3.5", {}, [1]),
        ("glm5.2", {}, [1]),
        ("qwen3.5", {"think": False}, [0]),
        ("qwen3", {}, [0, 2]),
        ("qwen3", {"think": False}, [0]),
        ("qwen3", {"ban_tools": True}, [0]),
        ("qwen2.5", {}, [0]),
        ("qwen3", {"prompt": "Say:"}, [0]),
        ("qwen2.5", {"prompt": "Say: <think>\n"}, [1]),
    ],
)
def test_a_schema_applies_after_the_reasoning(family, name, kind, settings, allowed):
    content = '{"name": "Ann", "age": 3}'
    starts = ["", "Hm {\n</think>\n\n", "<think>Hm {</think>"]
    requests = [{"text": s + content, "schema": ANSWER, "tools": None} | settings for s in starts]
    if allowed == [1]:
        requests.pop()  # Open reasoning may hold any text.
    answers = family(name, kind).ask_all(requests)
    assert [i for i, answer in enumerate(answers) if answer["accepted"]] == allowed
    for i in allowed:
        assert summary(answers[i]) == ("Hm {" if i else "", content, [])


def test_reasoning_that_a_raw_prompt_has_begun(family):
    model = family("qwen3")
    for prompt, expected in [
        ("<|im_start|>assistant\n<think>Let me", (" see", "a", [])),
        ("Use <think>.<|im_end|>", ("", " see</think>a", [])),
    ]:
        assert summary(model.ask(prompt=prompt, text=" see</think>a")) == expected


def test_content_under_a_schema_is_never_a_call(family):
    content = json.dumps({"name": xml_call("now").replace("\n", ""), "age": 3})
    answer = family("qwen3-coder", "plain").ask(text=content, schema=ANSWER)
    assert answer["accepted"]
    assert summary(answer) == ("", content, [])


@pytest.mark.parametrize("name", ["qwen2.5", "qwen3-coder"])
def test_a_parameter_that_allows_no_value(family, name):
    properties = {"city": STRING, "a": {"enum": []}, "b": INTEGER | {"minimum": 2, "maximum": 1}}
    model = family(name)
    text = written_turn(model, [BERN])
    assert model.ask(text=text, tools=[strict(tool("weather", properties))])["accepted"]
    assert model.ask(text=text, tools=[tool("weather", properties)])["accepted"]
    error = model.ask(tools=[tool("weather", properties, ["b"])])["error"]
    assert re.search("parameters.+properties.b: the schema allows no value", error)


def test_bans(family):
    model = family("qwen3")
    free, none, banned = model.ask_all(
        [{"tools": None}, {"tool_choice": NONE, "text": HERMES_CALL}, {"ban_tools": True}]
    )
    assert (free["banned_tokens"], free["banned_phrases"]) == ([], ["the caller's"])
    assert none["banned_tokens"] == [model.token("<tool_call>")]
    assert none["banned_phrases"] == ["the caller's", "<tool_call>"]
    assert summary(none) == ("", HERMES_CALL, [])
    assert set(banned["banned_tokens"]) == {model.token("<think>"), model.token("<tool_call>")}
    plain = family("qwen3", "plain").ask(ban_tools=True, tools=None)
    assert not plain["banned_tokens"]
    assert {"<think>", "<tool_call>"} < set(plain["banned_phrases"])
    model = family("minicpm5", "special")
    assert model.ask(tool_choice=NONE)["banned_tokens"] == [model.token("<function")]
    model = family("llama3")
    answer = model.ask(tool_choice=NONE, tools=[NOW])
    assert answer["banned_tokens"] == [model.token("<|python_tag|>")]
    assert answer["banned_phrases"][1:] == ['"name": "now"']


def test_templates_whose_calls_we_cannot_read(family, data):
    known = {stem for stem, _ in FAMILIES.values()}
    tokenizer = family("qwen3").tokenizer
    for path in (data / "chat-templates").glob("*.jinja"):
        answer = Family(path.stem, tokenizer, path).ask(prompt="")
        assert ("--template" in answer.get("error", "")) == (path.stem not in known), path.name


def test_bad_requests_name_the_field(family):
    odd = tool("f", {"a": {"not": {"$dynamicRef": "#x"}}})
    cases = [
        ({"tools": {}}, '"tools" must be a list'),
        ({"tools": [NOW, 1]}, "tools[1]: must be an object"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [{"function": {}}]}, 'tools[0]: "name"'),
        ({"tools": [tool("a b")]}, 'tools[0]: "name"'),
        ({"tools": [NOW, NOW]}, "used twice"),
        ({"tools": [{"name": "f", "parameters": []}]}, '"parameters" must be an object'),
        ({"tools": [{"name": "f", "parameters": STRING}]}, "tools[0].parameters: the arguments"),
        ({"tools": [tool("f", {}, [1])]}, 'tools[0].function.parameters: "required"'),
        ({"tools": [tool(f"f{i}") for i in range(1025)]}, "1024 tools"),
        ({"tools": [tool("f", {"a>b": STRING})]}, "properties.a>b"),
        ({"tools": [SEARCH, strict(odd)]}, "tools[1].function.parameters.properties.a"),
        ({"tools": [strict(tool("f", {}, minProperties=1))]}, "minProperties"),
        ({"tools": [], "tool_choice": REQUIRED}, 'no "tools"'),
        ({"tool_choice": REQUIRED, "ban_tools": True}, "banned"),
        ({"tool_name": "rain"}, '"rain"'),
        ({"tool_choice": 3}, "tool_choice"),
        ({"schema": odd["function"]["parameters"]}, "properties"),
    ]
    model = family("qwen3.5")
    for (_, words), answer in zip(cases, model.ask_all(r for r, _ in cases), strict=True):
        assert words in answer.get("error", ""), answer
    assert "error" not in model.ask(tools=[odd])
