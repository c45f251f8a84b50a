"""Bans, schemas and penalties, as `run` and `chat` take them."""

import json

import jsonschema
import pytest
from support import SMALL_MODEL, saker, saker_error, saker_json
from tiny import CHARACTERS, TEMPLATE, make_tiny_model

LONG = ("--max-tokens", 60, "--ignore-eos")
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "favourite_bird_of_prey": {"enum": ["saker falcon", "peregrine falcon", "red kite"]},
        "age": {"type": "integer", "minimum": 1, "maximum": 99},
    },
    "required": ["name", "favourite_bird_of_prey", "age"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("rules") / "tiny")


@pytest.fixture
def person(tmp_path):
    path = tmp_path / "person.json"
    path.write_text(json.dumps(PERSON, indent=2))
    return path


def run(model, *flags, **options):
    return saker_json("run", "--model", model, "--prompt", "hello", *flags, **options)


def run_real(prompt, *flags):
    return saker_json("run", "--model", SMALL_MODEL, "--bits", 4, "--prompt", prompt, *flags)


def n_grams(text, length):
    return [text[i : i + length] for i in range(len(text) - length + 1)]


def phrases_of(model):
    pairs = n_grams(run(model, *LONG)["text"], 2)
    return [pair.swapcase() for pair in pairs if not any(map(str.isspace, pair))][3:30:9]


def test_bans_add_up_and_the_stream_is_the_text(tiny):
    phrases = phrases_of(tiny)
    flags = [f"--ban={phrase}" for phrase in phrases]
    text = run(tiny, *LONG, *flags)["text"]
    assert text[:2] == run(tiny, *LONG)["text"][:2]
    assert not [phrase for phrase in phrases if phrase.lower() in text.lower()]
    assert saker("run", "--model", tiny, "--prompt", "hello", *LONG, *flags).stdout == text + "\n"


def test_bans_fold_case_as_python_does(tmp_path):
    letters = list("ßẞsSſΣσςkK\u212aǄǅǆİıiIﬁfF")
    model = make_tiny_model(tmp_path / "model", letters + [chr(0x4E00 + i) for i in range(77)])
    flags = ("--raw", "--prompt", "s", "--temp", 5, "--max-tokens", 400, "--ignore-eos")
    phrases = ["SS", "ς", "K", "ǅ", "i\u0307", "FI"]
    free = run(model, *flags)["text"].casefold()
    banned = run(model, *flags, *(f"--ban={phrase}" for phrase in phrases))["text"]
    for phrase in map(str.casefold, phrases):
        assert phrase in free
        assert phrase not in banned.casefold()
    assert {"ı", "i", "s", "f"} <= set(banned.casefold())


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", " \t\n\n  ")],
)
def test_a_ban_file_has_a_phrase_a_line(tiny, tmp_path, encoding, line_end):
    first, *others = phrases_of(tiny)
    path = tmp_path / "bans.txt"
    path.write_bytes(line_end.join(others).encode(encoding))
    expected = run(tiny, *LONG, *(f"--ban={phrase}" for phrase in [first, *others]))["tokens"]
    assert run(tiny, *LONG, "--ban-file", path, "--ban", first)["tokens"] == expected
    piped = run(tiny, *LONG, "--ban-file", "-", "--ban", first, stdin=path.read_bytes())
    assert piped["tokens"] == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"fine\n" + b"x" * 1025, "line 2 is longer than the limit of 1024 bytes"),
        (b"fine\ncaf\xe9", "not valid UTF-8 (byte 0xE9 in line 2)"),
        (b"x\n" * 100_001, "more phrases than the limit of 100000"),
    ],
    ids=["long", "latin-1", "many"],
)
def test_a_bad_ban_file_is_named_before_the_model_loads(tmp_path, content, cause):
    path = tmp_path / "bans.txt"
    path.write_bytes(content)
    line = saker_error("run", "--model", "./never-read", "--prompt", "x", "--ban-file", path)
    assert f"{path}: {cause}" in line


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--ban=", "--ban needs a value"),
        ("--ban caf\udce9", "--ban: not valid UTF-8"),
        ("--ban-file -", "standard input can give only one"),
        ("--json-schema x --ignore-eos", "--ignore-eos cannot go with --json-schema"),
        ("--no-repeat 257", "from 0 to 256"),
        ("--presence-penalty nan", "--presence-penalty takes a number"),
    ],
)
def test_wrong_calls(flags, cause):
    assert cause in saker_error("run", "--model", "./never-read", *flags.split(), status=2)


@pytest.mark.parametrize("flag", ["--presence-penalty", "--frequency-penalty"])
def test_penalties_reach_the_sampler(tiny, flag):
    assert len(set(run(tiny, *LONG)["tokens"])) < 60
    assert len(set(run(tiny, *LONG, flag, 100)["tokens"])) == 60
    assert len(set(run(tiny, *LONG, flag, -100)["tokens"])) == 1


def test_no_repeat_spans_the_replies_of_a_chat(tiny):
    def repeats(*flags, lines="go\ngo\ngo\n"):
        output = saker("chat", "--model", tiny, "--json", *LONG, *flags, stdin=lines).stdout
        replies = [json.loads(line)["tokens"] for line in output.splitlines()]
        triples = [tuple(gram) for reply in replies for gram in n_grams(reply, 3) if min(gram) > 2]
        return len(triples) - len(set(triples))

    assert repeats() > 0
    assert repeats("--no-repeat", 3) == 0
    assert repeats("--no-repeat", 3, "--raw") == 0
    assert repeats("--no-repeat", 3, lines="go\n/clear\ngo\n") > 0


def test_ban_tools_keeps_both_markers_out(tmp_path):
    pieces = [*CHARACTERS[:-2], "<tool_call>", "<think>"]
    model = make_tiny_model(tmp_path / "model", pieces)
    flags = ("--temp", 5, "--max-tokens", 600, "--ignore-eos")
    free, banned = run(model, *flags)["text"], run(model, *flags, "--ban-tools")["text"]
    for marker in pieces[-2:]:
        assert marker in free
        assert marker not in banned


@pytest.mark.parametrize("seed", range(3))
def test_noise_keeps_to_a_schema(tiny, person, seed):
    flags = ("--think", "off", "--temp", 1, "--seed", seed)
    reply = run(tiny, "--json-schema", person, "--ban", "falcon", *flags)
    assert reply["finish_reason"] == "stop"
    jsonschema.validate(json.loads(reply["text"]), PERSON)
    assert "red kite" in reply["text"]
    assert reply["steps"] < len(reply["tokens"]) - 20


def test_a_schema_that_needs_a_banned_phrase_ends_the_line_and_fails(tiny, person):
    flags = ("--prompt", "x", "--json-schema", person, "--ban", "AGE", "--think", "off")
    result = saker("run", "--model", tiny, *flags, status=2)
    assert result.stdout.lstrip().startswith("{")
    assert result.stdout.endswith("\n")
    assert "age" not in result.stdout.lower()
    assert "avoids the banned phrases" in result.stderr


def test_a_schema_applies_after_open_reasoning(tmp_path, person):
    pieces = [*CHARACTERS[:-1], "</think>"]
    model = make_tiny_model(tmp_path / "model", pieces, TEMPLATE + "<think>\n")
    text = run(model, "--json-schema", person, "--temp", 5, "--max-tokens", 2000)["text"]
    reasoning, content = text.split("</think>", 1)
    assert reasoning.strip()
    jsonschema.validate(json.loads(content), PERSON)


@pytest.mark.parametrize(
    ("schema", "cause"), [("", "JSON"), ('{"type": "object"', "JSON"), ('{"type": 7}', "type")]
)
def test_a_bad_schema_is_named(tiny, tmp_path, schema, cause):
    path = tmp_path / "schema"
    path.write_text(schema)
    line = saker_error("run", "--model", tiny, "--prompt", "x", "--json-schema", path)
    assert cause in line.split(f"{path}: ")[1]


def test_a_real_model_finds_other_words(small_model_at_4_bits):
    question = "What is the capital of France?"
    assert "Paris" in run_real(question, "--max-tokens", 12)["text"]
    text = run_real(question, "--max-tokens", 24, "--ban", "PARIS")["text"]
    assert text.startswith("The capital of France is")
    assert "paris" not in text.lower()


def test_a_real_model_keeps_to_a_schema_and_a_ban(small_model_at_4_bits, person):
    prompt = "Ann, 31, loves the peregrine falcon. Describe her in JSON."
    text = run_real(prompt, "--json-schema", person, "--ban", "Falcon")["text"]
    jsonschema.validate(json.loads(text), PERSON)
    assert "red kite" in text
