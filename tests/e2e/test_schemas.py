"""JSON Schema as token masks, against the official test suite and independent validators."""

import datetime
import decimal
import enum
import ipaddress
import itertools
import json
import random
import re
import uuid
from collections import Counter
from typing import Annotated, Any, Literal

import jsonschema
import pydantic
import pytest
from grammars import grammar_driver, write_rough_tokenizer
from openai.lib._pydantic import to_strict_json_schema
from tokenizers import Tokenizer

STRING = {"type": "string"}
INTEGER = {"type": "integer"}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with grammar_driver(write_rough_tokenizer(tmp_path_factory.mktemp("rough"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def ask_real(small_model):
    with grammar_driver(small_model) as driver:
        yield driver


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def accepted(ask, schema, texts, **options):
    reply = ask(schema, texts=texts, **options)
    assert "error" not in reply, reply
    return list(itertools.compress(texts, reply["texts"]))


def check_texts(ask, schema, good, bad, **options):
    assert accepted(ask, schema, good + bad, **options) == good


def walk(ask, schema, count=12, **options):
    reply = ask(schema, walks=count, **options)
    assert "error" not in reply, (schema, reply)
    texts = [text for text in reply["walks"] if text is not None]
    assert len(texts) > count // 2
    return texts


def check_valid(schema, texts):
    """Numbers are read as exact decimals, and as doubles too unless they are to be divided."""
    written = json.dumps(schema)
    for number in [decimal.Decimal] + [float] * ("multipleOf" not in written):
        validator = jsonschema.Draft202012Validator(json.loads(written, parse_float=number))
        with decimal.localcontext(prec=200):
            for text in texts:
                value = json.loads(text, parse_float=number)
                json.dumps(value, ensure_ascii=False, default=str).encode()  # no lone surrogate
                assert validator.is_valid(value), (schema, text)


def test_the_official_suite(ask, data):
    counts = Counter()
    for file in sorted((data / "json-schema-suite").glob("*.json")):
        for group in json.loads(file.read_text()):
            schema, cases = group["schema"], group["tests"]
            texts = [json.dumps(case["data"], ensure_ascii=False) for case in cases]
            reply = ask(json.dumps(schema), texts=texts, walks=3, brute_force=True)
            if "error" in reply:
                assert re.match("#.*: |the schema allows no value", reply["error"]), reply
                counts["refused"] += 1
                continue
            counts["compiled"] += 1
            for case, is_accepted in zip(cases, reply["texts"], strict=True):
                assert case["valid"] or not is_accepted, (file.name, schema, case)
                counts["valid" if case["valid"] else "invalid"] += 1
                counts["accepted"] += is_accepted
            if "\\\\p{" not in json.dumps(schema):  # Python's re lacks it
                check_valid(schema, filter(None, reply["walks"]))
    print(counts)
    assert counts["compiled"] >= 187
    assert counts["accepted"] >= 457


def random_schema(generator, depth):
    """Keywords of all kinds at once, so that they must be combined."""
    pick = generator.choice

    def inner():
        if depth == 0 or generator.random() < 0.2:
            return pick([True, False, STRING, INTEGER, {"const": "a"}, {"items": {"$ref": "#"}}])
        return random_schema(generator, depth - 1)

    def several():
        return [inner() for _ in range(pick([1, 2, 3]))]

    def some(items):
        return generator.sample(items, pick([1, 2]))

    def bound():
        return pick([0, 1, -3, 0.5, 17, -0.25, 100, 2.675])

    names, patterns = ["a", "b", "foo", 'é"'], ["^a", "o", "^[ab]*$", "^(?!f)", "^.{2,3}$"]
    values = [None, True, 1, 2.5, -3, "", "a", "foo", "é\n", [], [1], {"a": 1}]
    types = ["null", "boolean", "integer", "number", "string", "array", "object"]
    makers = {
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound),
        **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], several),
        **dict.fromkeys(["items", "additionalProperties", "propertyNames"], inner),
        **{
            end + what: lambda: pick([0, 1, 2, 3, 5])
            for end in ("min", "max")
            for what in ("Length", "Items", "Properties")
        },
        "enum": lambda: generator.sample(values, 6),
        "multipleOf": lambda: pick([2, 3, 0.5, 0.01]),
        "pattern": lambda: pick(patterns),
        "required": lambda: some(names),
        "properties": lambda: {name: inner() for name in some(names)},
        "patternProperties": lambda: {pattern: inner() for pattern in some(patterns)},
        "uniqueItems": lambda: True,
        "not": lambda: {"type": pick(types)},
    }
    schema = {name: makers[name]() for name in generator.sample(list(makers), pick([1, 3, 6]))}
    return schema | pick([{}, {"type": some(types)}, {"type": pick(types[4:])}])


def test_random_schemas_give_valid_output_and_exact_masks(ask):
    generator, compiled = random.Random(7), 0
    for _ in range(200):
        schema = random_schema(generator, 2)
        reply = ask(schema, walks=5, brute_force=True)
        if "error" in reply:
            assert re.match("#.*: |the schema allows no value", reply["error"]), (schema, reply)
        else:
            check_valid(schema, filter(None, reply["walks"]))
            compiled += 1
    assert compiled > 100


COUNTED = [
    STRING | {"maxLength": 5},
    STRING | {"minLength": 70, "maxLength": 75},
    STRING | {"pattern": "^[a-z]{1,9}[a-c]+$", "maxLength": 12},
    STRING | {"pattern": "^[^ ]{2,70}( [^ ]+)*@foo$", "minLength": 20, "maxLength": 40},
    {"anyOf": [STRING | {"maxLength": 3}, STRING | {"maxLength": 9}, {"const": "a" * 20}]},
    {"type": "object", "properties": {"name": INTEGER}, "additionalProperties": STRING},
]


@pytest.mark.parametrize("schema", COUNTED)
def test_shortcuts_give_the_masks_of_brute_force(ask, schema):
    check_valid(schema, walk(ask, schema, 10, brute_force=True))


def test_masks_over_a_real_vocabulary_are_those_of_brute_force(ask_real):
    schema = record(a=COUNTED[0], b=COUNTED[2])
    check_valid(schema, walk(ask_real, schema, 3, brute_force=True))


def random_pattern(generator, depth):
    pick = generator.choice
    if depth == 0:
        return pick(["a", "b", "1", ".", r"\d", r"\S", r"\W", "[^a]", "[a-b ]", r"\x61", "é"])
    left, right = random_pattern(generator, depth - 1), random_pattern(generator, depth - 1)
    repeat = pick(["*", "+", "?", "{2}", "{0,2}", "{2,}", "+?"])
    forms = [left + right] * 3 + [f"({left}|{right})", f"({left}|)", f"(?:{left}){repeat}"] * 2
    return pick([*forms, f"^{left}", f"{left}$", f"(?={left}){right}", f"(?!{left}){right}"])


def test_random_patterns_match_what_pythons_re_matches(ask):
    strings = ["".join(s) for size in range(5) for s in itertools.product("ab1 é", repeat=size)]
    texts = [json.dumps(string, ensure_ascii=False) for string in strings]
    generator, compiled = random.Random(3), 0
    for _ in range(200):
        pattern = generator.choice(["{}", "^{}$"]).format(random_pattern(generator, 3))
        least, most = generator.choice([(0, 9), (0, 3), (3, 3), (2, 9)])
        schema = STRING | {"pattern": pattern, "minLength": least, "maxLength": most}
        expected = [
            least <= len(string) <= most and bool(re.search(pattern, string, re.ASCII))
            for string in strings
        ]
        reply = ask(schema, texts=texts)
        if "a repeated anchor" not in reply.get("error", ""):
            assert reply.get("texts", [False] * len(texts)) == expected, schema
            compiled += 1
    assert compiled > 120


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\d{3}-\S+$", ['"123-é\\""'], ['"١٢٣-a"', '"123-a b"', '"123-\\u00a0"', '"123-\\n"']),
        (r"^\p{Lu}\P{L}$", ['"É1"', '"\\u00c9 "'], ['"é1"', '"Éa"']),
        (r"^[\w-.]\/\u00e9\ud83e\udd99$", ['"-/é🦙"', '"./\\u00E9\\ud83e\\udd99"'], ['"+/é🦙"']),
        (r"^(?<year>\d\d)a{x}[\b]\cJ$", ['"24a{x}\\b\\n"'], ['"24a\\b\\n"']),
        (
            r"^(?!^[-+.]*$)[+-]?(?:\d{0,2}|(?=[\d.]{1,4}$)\d*\.\d*)$",
            ['"-1.25"'],
            ['"."', '"1.255"'],
        ),
        (r"^$|^[^]$", ['""', '"\\n"'], ['"ab"']),
    ],
)
def test_pattern_syntax(ask, pattern, good, bad):
    check_texts(ask, STRING | {"pattern": pattern}, good, bad)


def test_lengths_count_code_points_however_they_are_written(ask_real):
    spellings = ["a", "歪", "🦙", "\\n", '\\"', "\\u00e9", "\\ud83e\\udd99"]
    good, short, long = ([f'"{s * size}"' for s in spellings] for size in (2000, 1998, 2001))
    check_texts(ask_real, STRING | {"minLength": 1999, "maxLength": 2000}, good, short + long)
    check_texts(ask_real, STRING | {"maxLength": 10**12}, ['"a"'], ['"\\ud83e"', '"\n"', '"\\x"'])


def test_number_bounds_are_exact(ask):
    generator = random.Random(5)
    texts = [str(decimal.Decimal(n) / 20) for n in range(-300, 300)] + ["999", "-1000", "12.50"]
    for _ in range(30):
        low, high = sorted(generator.sample([-1000, -12.5, -1, -0.05, 0, 0.1, 3, 9.95, 10, 999], 2))
        schema = {
            "type": generator.choice(["number", "integer"]),
            generator.choice(["minimum", "exclusiveMinimum"]): low,
            generator.choice(["maximum", "exclusiveMaximum"]): high,
        } | generator.choice([{}, {}, {"multipleOf": 3}, {"multipleOf": 0.25}])
        exact = json.loads(json.dumps(schema), parse_float=decimal.Decimal)
        is_valid = jsonschema.Draft202012Validator(exact).is_valid
        expected = [is_valid(json.loads(text, parse_float=decimal.Decimal)) for text in texts]
        assert ask(schema, texts=texts).get("texts", [False] * len(texts)) == expected, schema


@pytest.mark.parametrize(
    ("keywords", "good", "bad"),
    [
        ({"exclusiveMaximum": 1}, ["0.9999999999999999"], ["0.99999999999999999", "1"]),
        ({"exclusiveMinimum": 0}, ["1e-05", "0.001"], ["0", "-0", "0.0", "0e-5"]),
        ({"minimum": 2**53 + 1}, [str(2**53 + 1)], [str(2**53), f"{2**53 + 1}.0"]),
        ({"minimum": -1e300, "maximum": 1.7e308}, ["9" * 19, "-1.5"], ["9" * 20]),
        ({"minimum": -(2**63), "maximum": 2**64}, [str(-(2**63))], [str(-(2**63) - 1)]),
        ({"minimum": 5, "exclusiveMinimum": True}, ["5.1"], ["5"]),
        ({"enum": [1.0, 1e-7, 1e300, -2.5], "minimum": -2}, ["1", "0.0000001"], ["-2.5"]),
        ({"enum": [1e300, 2**63]}, ["1e300", str(2**63)], ["1"]),
    ],
)
def test_numbers_at_the_edges(ask, keywords, good, bad):
    check_texts(ask, {"type": "number"} | keywords, good, bad)


def test_white_space_digits_and_nesting_end(ask):
    good = ["[1, 2]", "[1,2]", '{\n  "a": [\n\t1\n  ]\n}', "-1.5e+10", "[" * 100 + "]" * 100]
    bad = [" 1", "1 ", "[  1]", "[\n\n1]", f"[\n{' ' * 65}1]", "[" * 101 + "]" * 101]
    check_texts(ask, {}, good, [*bad, "1" * 20, "0." + "1" * 19, "1e100", "01", "[1,]"])


def test_properties_come_in_declared_order_and_others_only_if_invited(ask):
    schema = {"type": "object", "properties": {"b": INTEGER, "a": INTEGER, "c": INTEGER}}
    good, others = ['{"b": 1, "a": 2}', '{"c": 1}', "{}"], ['{"b": 1, "bb": "x", "": "y"}']
    bad = ['{"a": 2, "b": 1}', '{"a": 1, "a": 1}', '{"a": "x"}', '{"\\u0061": "x"}']
    check_texts(ask, schema, good, bad + others)
    check_texts(ask, schema | {"additionalProperties": STRING}, good + others, bad)


def test_empty_properties_leave_an_object_open(ask):
    check_texts(ask, {"type": "object", "properties": {}}, ["{}", '{"a": 1}'], ["1"])


def test_lenient_members_come_in_any_order_but_once(ask):
    names = [f"k{i}" for i in range(256)]
    schema = {"properties": dict.fromkeys(names, INTEGER), "required": ["k0", "k255"]}

    def written(keys):
        return "{" + ", ".join(f'"{key}": 1' for key in keys) + "}"

    good = [["k255", "k0"], random.Random(1).sample(names, 256), ["x", "k0", "y", "k255", "k9"]]
    bad = [[], ["k0"], ["k0", "k255", "k0"], ["k9", "k0", "k255", "k9"]]
    good, bad = [list(map(written, lists)) for lists in (good, bad)]
    check_texts(ask, schema | {"additionalProperties": True}, good, bad, lenient=True)
    check_texts(ask, schema, good[:2], [good[2], *bad], lenient=True)


def test_lenient_walks_are_valid_and_have_no_dead_ends(ask):
    endless = {"$ref": "#/$defs/endless"}
    inner = {"type": "object", "properties": {"a": INTEGER, "b": endless, "ab": {"$ref": "#"}}}
    schema = record(x=inner, y=COUNTED[-1]) | {"$defs": {"endless": record(c=endless)}}
    check_valid(schema, walk(ask, schema, lenient=True, brute_force=True))


def test_many_patterns_with_categories(ask):
    tags = {f"k{i}": STRING | {"pattern": rf"^[\p{{L}}\p{{Z}}\p{{N}}]{i}$"} for i in range(60)}
    check_texts(ask, {"properties": tags}, ['{"k59": "é59"}'], ['{"k59": "-59"}'])


def test_costly_patterns_never_fail_a_lenient_schema(ask):
    costly = {f"k{i}": STRING | {"pattern": f"^(?!.*a.{{{30 + i}}}$)"} for i in range(12)}
    check_texts(ask, {"properties": costly}, ['{"k11": "a"}'], ['{"k11": 1}'], lenient=True)


def test_a_set_of_listed_values_keeps_their_order(ask):
    schema = {"items": {"enum": ["b", "a", 1, 1.0]}, "uniqueItems": True, "maxItems": 2}
    good = ["[]", '["b", "a"]', '["a", 1]']
    check_texts(ask, schema, good, ['["a", "a"]', "[1, 1]", '["a", "b"]', '["b", "a", 1]'])


def test_older_drafts(ask):
    pair = {"items": [{"$ref": "#/definitions/a~1b%20c"}, STRING], "additionalItems": False}
    schema = pair | {"definitions": {"a/b c": INTEGER}}
    check_texts(ask, schema, ['[1, "a"]', "[1]"], ['["a"]', '[1, "a", 2]'])


def test_choices_that_start_alike_do_not_multiply_with_depth(ask):
    sums = [record(left={"$ref": "#"}, operator={"const": sign}) for sign in "+-*/"]
    text = '{"left": ' * 40 + "1" + ', "operator": "*"}' * 40
    check_texts(ask, {"oneOf": [INTEGER, *sums]}, [text], [text.replace("*", "%", 1)])


def test_large_schemas(ask):
    names = [f"name{i}" for i in range(5000)]
    check_texts(ask, {"enum": names}, ['"name4999"', '"name4"'], ['"name5000"'])
    optional = {"type": "object", "properties": dict.fromkeys(names, STRING)}
    check_texts(ask, optional, ['{"name7": "", "name4999": ""}'], ['{"name7": "", "name6": ""}'])
    check_texts(ask, {"type": "array", "minItems": 2, "maxItems": 10**9}, ["[1, 2]"], ["[1]"])


FORMATS = {
    "date": (datetime.date.fromisoformat, "2000-02-29", "1900-02-29"),
    "time": (pydantic.TypeAdapter(datetime.time).validate_python, "23:59:59.5Z", "24:00:00Z"),
    "date-time": (
        pydantic.TypeAdapter(pydantic.AwareDatetime).validate_python,
        "2024-12-31T08:00:00+01:00",
        "2024-04-31T08:00:00Z",
    ),
    "duration": (re.compile(r"P(?=.)(\d+[YMWD])*(T(\d+[HMS])+)?").fullmatch, "P1DT2H", "PT"),
    "uuid": (uuid.UUID, str(uuid.UUID(int=2**127)), "0" * 32),
    "email": (re.compile(r"[^@ ]+@[\w.-]+\.\w+").fullmatch, "a.b+c@example.com", "a..b@c.de"),
    "hostname": (lambda name: name.encode("idna"), "www.my-example.com", "-example.com"),
    "ipv4": (ipaddress.IPv4Address, "192.0.2.255", "192.0.2.256"),
    "ipv6": (ipaddress.IPv6Address, "2001:db8::1", "1::2::3"),
    "uri": (re.compile(r"[a-z][\w+.-]*:\S+").fullmatch, "https://example.com/a?b=%20#c", "/a"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(ask, name):
    parse, good, bad = FORMATS[name]
    schema = STRING | {"format": name}
    check_texts(ask, schema, [f'"{good}"'], [f'"{bad}"'])
    assert all(parse(json.loads(text)) is not None for text in walk(ask, schema, 60))


def test_annotations_are_passed_over(ask):
    notes = {"x-order": 1, "nullable": False, "examples": ["a"], "markdownEnumDescriptions": ["A"]}
    check_texts(ask, {"enum": ["a"]} | notes, ['"a"'], ['"b"'])


def test_other_formats_are_annotations(ask):
    check_texts(ask, {"format": "uri", "enum": ["HTTP://A"]}, ['"HTTP://A"'], [])
    check_texts(ask, STRING | {"format": "colour"}, ['"x"'], [])
    check_texts(ask, STRING | {"format": "time", "pattern": r"^\d\d:\d\d$"}, ['"08:30"'], ['""'])


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: Annotated[int, pydantic.Field(ge=0, le=9)]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    weight: Annotated[float, pydantic.Field(gt=0, lt=150)] | None = None


class Home(pydantic.BaseModel):
    """Most of what Pydantic can say."""

    name: Annotated[str, pydantic.Field(min_length=2, max_length=9, pattern=r"^[A-Z]\w*$")]
    colour: Colour = pydantic.Field(description="of the door")
    pets: list[Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]]
    flags: set[Colour]
    built: datetime.date
    key: uuid.UUID
    place: tuple[float, float]
    rooms: dict[Colour, int] = {}
    notes: dict[str, Any] = {}
    next_door: "Home | None" = None


def test_what_pydantic_and_openais_client_emit(ask):
    for text in walk(ask, Home.model_json_schema(), 20):
        Home.model_validate_json(text)
    for text in walk(ask, to_strict_json_schema(Dog)):
        Dog.model_validate_json(text)


def test_the_forms_that_zod_emits(ask):
    email = (
        r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@"
        r"([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
    )
    schema = record(
        email=STRING | {"format": "email", "pattern": email, "maxLength": 30},
        again={"$ref": "#/properties/email"},
        count=INTEGER | {"minimum": -(2**53) + 1, "maximum": 2**53 - 1},
        maybe={"anyOf": [{"anyOf": [{"not": {}}, STRING]}, {"type": "null"}]},
        scores={"type": "object", "propertyNames": STRING, "additionalProperties": INTEGER},
        both={"allOf": [record(a=STRING), record(b={"type": ["number", "null"]})]},
    ) | {"$schema": "https://json-schema.org/draft/2020-12/schema", "additionalProperties": False}
    check_valid(schema, walk(ask, schema))


def test_the_schemas_of_openais_api_description(ask, data):
    """Each works as it is, or else once its keywords that cannot be enforced are dropped."""
    described = json.loads((data / "openai-openapi.json").read_text())["components"]["schemas"]
    texts = {
        name: json.dumps(schema).replace("#/components/schemas/", "#/$defs/")
        for name, schema in described.items()
    }
    strict = 0
    for root in list(texts)[::8]:
        names = [root]
        for name in names:
            names += sorted(set(re.findall(r'"#/\$defs/([^"/]+)', texts[name])) - set(names))
        schema = {"$ref": f"#/$defs/{root}", "$defs": {n: json.loads(texts[n]) for n in names}}
        reply = ask(schema, walks=1)
        if "error" in reply:
            assert "error" not in ask(schema, walks=1, lenient=True), root
        else:
            check_valid(schema, filter(None, reply["walks"]))
            strict += 1
    assert strict > len(texts) // 8 * 0.7


def nested(levels):
    chain = {f"d{i}": {"$ref": f"#/$defs/d{i + 1}"} for i in range(levels)}
    return {"$defs": chain | {f"d{levels}": {}}, "$ref": "#/$defs/d0"}


TAGGED = {
    "type": "object",
    "properties": {"kind": {"const": 1}},
    "discriminator": {"propertyName": "kind"},
}
REFUSED = [
    ({"type": "array", "uniqueItems": True}, "/uniqueItems: cannot be enforced"),
    ({"if": STRING, "then": STRING}, "/if: this keyword cannot be enforced"),
    ({"maxlength": 3}, "/maxlength: unknown keyword"),
    ({"type": "str"}, "/type: must be null, boolean"),
    ({"minLength": -1}, "/minLength: must be a whole number"),
    ({"maximum": float("inf")}, "/maximum: must be a finite number"),
    ({"const": 10**30}, "/const: must be a value whose numbers are finite"),
    ({"required": True}, "/required: must be a list of names"),
    ({"anyOf": [STRING, 3]}, "/anyOf/1: a schema must be an object"),
    ({"oneOf": [INTEGER, {"type": "number"}]}, "/oneOf: cannot be enforced"),
    ({"oneOf": [TAGGED, {"properties": {"kind": {"const": 2}}}]}, "/oneOf: cannot be enforced"),
    ({"not": {"const": 1}}, "/not: cannot be enforced"),
    ({"multipleOf": 0}, "/multipleOf: must be from"),
    ({"multipleOf": 1031}, "/multipleOf: must be from"),
    ({"minProperties": 2}, "/minProperties: cannot be enforced"),
    ({"$ref": "other.json#/a"}, "/$ref: only a JSON pointer"),
    ({"$ref": "#/$defs/missing"}, "/$ref: points to nothing"),
    ({"anyOf": [{"$ref": "#/properties/a~1b"}]}, "/anyOf/0/$ref: leads back to itself"),
    ({"pattern": r"(a)\1"}, "/pattern: a backreference cannot be enforced"),
    ({"pattern": r"\bword"}, "/pattern: a word boundary"),
    ({"pattern": "(?<=a)b"}, "/pattern: a lookbehind"),
    ({"pattern": "(?i)a"}, "/pattern: a flag"),
    ({"pattern": "[a"}, "/pattern: a ] is missing"),
    ({"pattern": "a**"}, "/pattern: there is nothing to repeat"),
    ({"pattern": "(" * 100}, "/pattern: a pattern is limited to 64 levels"),
    ({"pattern": "^(?!.*a.{30}$)"}, "/pattern: "),
    ({"patternProperties": {"(": {}}}, "/patternProperties: a ) is missing"),
]


@pytest.mark.parametrize(("inner", "message"), REFUSED)
def test_a_refusal_gives_the_path_and_lenient_mode_drops_the_keyword(ask, inner, message):
    schema = record(**{"a/b": inner, "n": INTEGER})
    assert ask(schema)["error"].startswith("#/properties/a~1b" + message)
    for text in walk(ask, schema, 4, lenient=True):
        assert isinstance(json.loads(text)["n"], int)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("false", "allows no value"),
        ("[]", "expected a JSON object"),
        ('{"type": ', "cut off"),
        (record(self={"$ref": "#"}), "allows no value"),
        (STRING | {"pattern": "^(aa)+$", "minLength": 3, "maxLength": 3}, "allows no value"),
        (record(a=STRING, b=record(c={"enum": []})), "#/properties/b/properties/c: the schema"),
        (nested(300), "limited to 256 levels"),
        ({"allOf": [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(40)]}, "limited to"),
    ],
)
def test_schemas_that_are_refused_as_a_whole(ask, schema, message):
    assert message in ask(schema)["error"]


def test_forced_tokens_are_those_of_the_tokenizer(ask_real, small_model):
    tokenizer = Tokenizer.from_file(str(small_model / "tokenizer.json"))
    schema = record(
        international_shipping_address={"enum": ["unbelievable weather", "unbelievably 歪 good"]},
        größe={"const": "<|im_end|> stays text"},
    )
    text = (
        '{"international_shipping_address": "unbelievably 歪 good", '
        '"größe": "<|im_end|> stays text"}'
    )
    tokenizer.encode_special_tokens = True
    ids = tokenizer.encode(text).ids
    cuts = [n for n in range(len(ids)) if "\ufffd" not in tokenizer.decode(ids[:n])]
    forced = ask_real(schema, forced=[tokenizer.decode(ids[:n]) for n in cuts])["forced"]
    for cut, tokens in zip(cuts, forced, strict=True):
        assert tokens == ids[cut : cut + len(tokens)]
    assert tokenizer.decode(forced[1]) == "international_shipping_address"
    assert any("im_end|> stays text" in tokenizer.decode(tokens) for tokens in forced)
