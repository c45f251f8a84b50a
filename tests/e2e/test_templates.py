"""The template interpreter, against Jinja2 as transformers sets it up."""

import itertools
import json
import random
import re
import subprocess
import time

import pytest
from support import BUILD, FIXTURES
from transformers.utils.chat_template_utils import _compile_jinja_template

VARIABLES = {
    "messages": [
        {"role": "user", "content": "Héllo"},
        {"role": "assistant", "content": " 歪🦙\n"},
        {"role": "user", "content": "Bye"},
    ],
    "schema": {"type": "array", "items": {"enum": [1, 2.5, None, True]}, "pop": 1},
    "largest": 2**64 - 1,
}
VALUES = [None, True, 0, 3, -2, 2.5, -7.0, "", "12", " Aé b\n", "a,b,,a", [], [2, 1, 2]]
VALUES += [["b", "A"], {}, {"b": 1, "a": [None]}]
MISSING = object()


def render_all(requests, *arguments):
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    command = [BUILD / "tests" / "render_chat", *arguments]
    result = subprocess.run(
        command, input=lines.encode(), capture_output=True, timeout=600, check=False
    )
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(replies) == len(requests)
    return replies


def render(template, **variables):
    return render_all([{"template": template, "variables": variables}])[0]


def jinja(template, variables):
    try:
        return _compile_jinja_template(template).render(**variables)
    except Exception:
        return None


def differences(cases):
    """The cases, each a template and its variables, that Jinja2 renders otherwise."""
    replies = render_all([{"template": text, "variables": values} for text, values in cases])
    return [
        (*case, expected, reply)
        for case, reply in zip(cases, replies, strict=True)
        if (expected := jinja(*case)) != reply.get("text")
    ]


def crossed(expressions, **choices):
    """Every expression with every combination of values for its variables."""
    return [
        (
            "{{ " + expression + " }}",
            {name: x for name, x in zip(choices, values, strict=True) if x is not MISSING},
        )
        for expression in expressions
        for values in itertools.product(*choices.values())
    ]


def constructs():
    lines = (FIXTURES / "templates" / "constructs.txt").read_text(encoding="utf-8").split("\n")
    ends = str.maketrans("↵␍", "\n\r")
    return [line.translate(ends) for line in lines if line and not line.startswith("# ")]


@pytest.fixture(autouse=True)
def midday(monkeypatch):
    """Keeps the date from changing between two renderings."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", f"MID{time.gmtime().tm_hour - 12}")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_constructs():
    assert differences([(template, VARIABLES) for template in constructs()]) == []


def test_operators():
    operators = ["+", "-", "*", "/", "//", "~", "==", "!=", "<", "<=", ">", ">=", "in", "and", "or"]
    expressions = [f"a {operator} b" for operator in operators] + ["a[b]", "-a", "+a", "not a"]
    assert differences(crossed(expressions, a=[*VALUES, MISSING], b=[*VALUES, MISSING])) == []
    numbers = [0, 1, -1, 7, -3, 2.0, -4.0, True]
    assert differences(crossed(["a % b", "a ** b", "a // b"], a=numbers, b=numbers)) == []


def test_filters_and_tests():
    plain = """abs capitalize center count default dictsort escape first float int join last length
        list lower max min round safe sort string sum title tojson trim upper wordcount"""
    lazy = "items reverse select reject unique batch(2) map('string') selectattr('a')"
    tests = """boolean callable defined escaped false float integer iterable lower mapping none
        number sequence string true undefined upper sameas(none) eq(3) gt(2) in([3])"""
    expressions = [f"a | {name}" for name in plain.split()]
    expressions += [f"a | {name} | list" for name in lazy.split()]
    expressions += [f"a is {name}" for name in tests.split()]
    assert differences(crossed(expressions, a=[*VALUES, MISSING])) == []


def test_slices():
    bounds = [None, -9, -2, 0, 1, 3, 9]
    cases = crossed(
        ["a[b:c:d]", "a[b]"],
        a=["", "aé歪🦙z", [1, 2, 3]],
        b=bounds,
        c=bounds,
        d=[None, -1, 2, -3, 0],
    )
    assert differences(cases) == []


def test_string_methods():
    texts = ["", " ", "a", " aé  Ab\u3000\n", "aaa", "é,a,,é", "x\r\ny\u2028\n", "-12", "ÉA1"]
    plain = """capitalize isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace
        isupper lower swapcase title upper split rsplit strip lstrip rstrip splitlines"""
    searching = "count endswith startswith find rfind index rindex"
    cutting = "strip lstrip rstrip split rsplit partition rpartition removeprefix removesuffix join"
    calls = [f"{name}()" for name in plain.split()]
    calls += [f"{name}(b)" for name in (searching + " " + cutting).split()]
    calls += [f"{name}(b, {span})" for name in searching.split() for span in ("1", "-3, -1", "9")]
    calls += [f"{name}(b, {most})" for name in ("split", "rsplit") for most in (0, 1)]
    calls += ["replace(b, '_')", "replace(b, '', 1)", "replace(b, '_', 2)", "splitlines(true)"]
    calls += ["center(6)", "center(7, 'é')", "ljust(4)", "rjust(4, '.')", "zfill(5)"]
    calls += ["startswith(('x', b))"]
    expressions = [f"[a.{call}]" for call in calls]
    assert differences(crossed(expressions, a=texts, b=["", "a", "aa", "é", ",", None])) == []


def test_floats_print_as_in_python():
    chance = random.Random(1)
    numbers = [chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30) for _ in range(500)]
    numbers += [round(chance.uniform(0, 1000), chance.randint(0, 6)) for _ in range(500)]
    assert render("{{ numbers }}", numbers=numbers)["text"] == repr(numbers)


@pytest.mark.parametrize(
    ("expression", "literal"),
    [
        ("'<' + a ~ '>'", " Xé\n"),
        ("('<' + a + '>')[1:3][::-1]", "X "),
        ("('<' + a + '>') | upper | trim('<>')", " XÉ\n"),
        ("('<' + a + '>').split('é') | join('|')", " X\n"),
        ("'<->'.replace('-', a.strip()) * 2", "XéXé"),
        ("a | replace('é', '|')", " X\n"),
        ("{a: ['t', a]} | tojson(ensure_ascii=true)", " X\\u00e9\\n" * 2),
        ("['t', a]", " Xé\\n"),
        ("'<%s>' % a ~ '<{}>'.format(a)", " Xé\n" * 2),
        ("b | list | first", "key"),
        ("(a ~ 't') | indent(first=true) | center(20)", " Xé"),
    ],
)
def test_bytes_from_variables_are_tracked(expression, literal):
    template = "{% macro m() %}[{{ " + expression + " }}]{% endmacro %}{{ m() }}"
    assert render(template, a=" Xé\n", b={"key": 1})["literal"] == literal


def mutate(source, chance):
    pieces = re.findall(r"\w+|\s+|\{[{%]|[}%]\}|.", source)
    words = [piece for piece in pieces if piece.isalnum()] or ["a"]
    extremes = ["0", "-1", "9223372036854775807", "1e999", "none", "''", "[]", "{}", "loop", "'é'"]
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(pieces))
        if pieces[at].isalnum():
            pieces[at] = chance.choice(chance.choice([words, extremes]))
        else:
            pieces[at] = chance.choice(["", pieces[at] * 2, chance.choice(pieces)])
    return "".join(pieces)


def test_mutated_templates_never_crash():
    chance = random.Random(2)
    templates = [mutate(source, chance) for source in constructs() for _ in range(40)]
    replies = render_all([{"template": text, "variables": VARIABLES} for text in templates])
    assert sum("text" in reply for reply in replies) > len(replies) / 10
    assert all(reply["error"].startswith("line ") for reply in replies if "error" in reply)
