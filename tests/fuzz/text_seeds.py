"""First inputs for the targets that read text. Each target's file says what an input holds."""

import json
import os
import re
from pathlib import Path

from decisions import LARGE, MIXED, REAL
from real_tools import REAL_TOOLS
from replies import GLM, NOW, SEARCH, WEATHER, strict
from support import FIXTURES, ROOT
from tables import to_csv

CALL = {"name": "weather", "arguments": {"city": "Zürich", "days": [1, 2.5]}}
CHAT = {
    "messages": [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": " 歪🦙\n"},
        {"role": "assistant", "reasoning": "Hm.", "tool_calls": [{"id": "1", "function": CALL}]},
        {"role": "tool", "tool_call_id": "1", "content": "21"},
        {"role": "assistant", "content": "Warm"},
    ],
    "tools": [NOW],
    "add_generation_prompt": False,
}

# A reply in each syntax. It is also the template from which the syntax is known.
REPLIES = [
    "<tool_call>\n<function=weather>\n<parameter=city>\nBern\n</parameter>\n</function>\n"
    "</tool_call><function=weather.search>\n<parameter=words>\n['a']\n</parameter>\n"
    "<parameter=limit>\n3\n</parameter>\n<parameter=exact>\nTrue\n</parameter>\n</function>",
    '<function name="weather"><param name="city"><![CDATA[a<b]]></param></function>',
    "<tool_call>weather<arg_key>city</arg_key><arg_value>歪</arg_value></tool_call>",
    "<tool_call>weather.search\n<arg_key>words</arg_key>\n<arg_value>[]</arg_value>\n"
    "<arg_key>limit</arg_key>\n<arg_value>1</arg_value>\n</tool_call>",
    '<tool_call>\n{"name": "weather", "arguments": {"city": "\\u00e9\\n"}}\n</tool_call>',
    '[TOOL_CALLS][{"name": "now", "arguments": {}, "id": "abcdefghi"}, {"name": "weather", '
    '"arguments": {"city": "", "a": [-1.5e3, null, {}]}, "id": "123456789"}]',
    '{"name": "weather", "parameters": {"city": "Bern"}}<|start_header_id|>',
]
MARKERS = [*GLM, "[TOOL_CALLS]", "</function>"]

SCHEMAS = [
    {"type": "string", "pattern": r"^(?!ab)[^\d-f]{2,5}(\.\w+|\u00e9?)*\p{L}$", "maxLength": 9},
    {"type": "number", "minimum": -1.5, "exclusiveMaximum": 2e3},
    {"type": "integer", "multipleOf": 7, "maximum": 99},
    {"prefixItems": [{"const": {"a": [1]}}], "items": {"enum": [None, "é"]}, "minItems": 2},
    {"patternProperties": {"^a": {"format": "date"}}, "propertyNames": {"maxLength": 3}},
    {"allOf": [{"$ref": "#/$defs/a"}, {"required": ["b"]}], "$defs": {"a": {"type": "object"}}},
    {"oneOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]},
    {"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"enum": ["x", "y"]}}},
    {"schema": REAL, "context": "A text", "title": "A preset"},
    MIXED,
    LARGE,
]


def join(*parts):
    """Parts that are neither bytes nor text are written as JSON."""
    parts = [p if isinstance(p, bytes | str) else json.dumps(p, separators=",:") for p in parts]
    return b"\x1e".join(p.encode() if isinstance(p, str) else p for p in parts)


def public_data(pattern):
    folder = os.environ.get("SAKER_DATA")
    return sorted(Path(folder).glob(pattern)) if folder else []


def jinja():
    variables = {"messages": CHAT["messages"][:2], "schema": {"a": [1.5, None]}, "largest": 2**63}
    lines = (FIXTURES / "templates" / "constructs.txt").read_text(encoding="utf-8").split("\n")
    for line in lines:
        if line and not line.startswith("# "):
            needs_variables = any(name in line for name in variables)
            yield join(line.replace("↵", "\n"), variables if needs_variables else {})
    sources = "".join(path.read_text() for path in sorted(ROOT.glob("src/text/template/*.c")))
    for name in dict.fromkeys(re.findall(r'\{"(\w+)",', sources)):  # of methods, filters and tests
        for call in f".{name}()", f".{name}('a')", f".{name}(9)", f"|{name}", f" is {name}":
            yield join("{{ ' Aé a1'" + call + " }}")
        yield join("{{ [{'a': 1}, {'a': 1}]|" + name + "('a') }}")
    own = [*FIXTURES.glob("templates/*.jinja"), *ROOT.glob("src/format/*.jinja")]
    for path in own + public_data("chat-templates/*.jinja"):
        if path.stat().st_size < 4000:
            yield join(path.read_bytes(), CHAT)
            yield join(path.read_bytes(), CHAT | {"continue_final_message": True})


def schema():
    for each in SCHEMAS:
        yield join('{"a": [1', each)
    for each, calls in REAL_TOOLS.values():
        yield join(calls[0], each)
    for path in public_data("json-schema-suite/*.json"):
        for group in json.loads(path.read_bytes())[:6]:
            yield join(group["tests"][0]["data"], group["schema"])


def calls():
    for syntax, reply in enumerate(REPLIES):
        start = bytes([syntax])
        yield start + b"\0" + join(reply, [WEATHER, SEARCH, NOW])
        yield start + b"\x40" + join("<think>Hm</think> So " + reply, [WEATHER, NOW])
        yield start + b"\x22" + join("Hm</think>\n" + reply, [strict(WEATHER)], "", "weather")
        yield start + b"\x04" + join("[1]", [NOW], {"type": "array"})
        yield start + b"\x09" + join(reply, [NOW])


def csv():
    rows = [["id", "Context", "label"], ["1", 'a "b",\nc', "café"], ["=2", " d ", ""]]
    for delimiter in ",;\t|":
        yield to_csv(rows, delimiter=delimiter).encode()
    for encoding in "cp1252", "utf-8-sig", "utf-16", "utf-16-be", "utf-32":
        yield to_csv(rows).encode(encoding)
    yield b"sep=:\r\nA title\r\n\r\n" + to_csv(rows, delimiter=":").encode()
    yield b'context\n"open\nb\n'
    yield b"id;context\n"
    yield b'{"context": "a\\u00e9", "label": [1, null]}\n\n{"Context": 2}\n[]\n'
