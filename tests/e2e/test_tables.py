"""Tables in and out of `saker decide`, against Python's csv and json modules."""

import csv
import gzip
import json
import random

import pytest
from tables import ADDED, CONTEXT, Decide, from_csv, from_jsonl, to_csv

ROWS = [
    ["id", "context", "note"],
    ["1", "Charged twice, again", "café – “new”"],
    ["2", 'It says "no"; why?\nSecond line', ""],
    ["3", "Plain", "€5"],
]
CLEAN = to_csv(ROWS)
PIECES = [*"ab,;|\t\"\n' \\{", '""', "é", "歪", "🦙", "\u2028", "\ufeff", "context"]


@pytest.fixture(scope="module")
def decide(tmp_path_factory):
    return Decide(tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="module")
def clean_output(decide):
    return decide.table(CLEAN).stdout


def random_text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 2, 5, 12, 300])))


def random_table(rng, count):
    header = [f"c{i}" for i in range(rng.randint(0, 4))]
    place = rng.randint(0, len(header))
    header.insert(place, "context")
    rows = [[random_text(rng) for _ in header] for _ in range(count)]
    for row in rows:
        row[place] = row[place][:12] + "x"
    return header, rows


@pytest.mark.parametrize("seed", range(10))
def test_what_python_writes_is_read_and_what_is_written_python_reads(decide, seed):
    rng = random.Random(seed)
    header, rows = random_table(rng, 20)
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = to_csv([header, *rows], delimiter=",;\t|"[seed % 4], quoting=quoting)
    text = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    encoding = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"][seed % 5]
    name, delimiter = rng.choice([("csv", ","), ("tsv", "\t")])
    output = decide.table(text.encode(encoding), "--format", name).stdout
    table = from_csv(output, delimiter=delimiter)
    assert table[0] == header + ADDED
    assert [row[: -len(ADDED)] for row in table[1:]] == rows


@pytest.mark.parametrize("seed", range(2))
def test_json_lines_and_csv_turn_into_each_other(decide, seed):
    header, rows = random_table(random.Random(seed), 20)
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    lines = "".join(json.dumps(row, ensure_ascii=seed == 0) + "\n" for row in objects)
    as_csv = decide.objects(to_csv([header, *rows]))
    as_json = decide.objects(lines)
    assert [row["input"] for row in as_csv] == [row["input"] for row in as_json] == objects
    assert [row["parsed_json"] for row in as_csv] == [row["parsed_json"] for row in as_json]
    table = from_csv(decide.table(lines, "--format", "csv").stdout)
    assert [row[: len(header)] for row in table] == [header, *rows]


EXPORTS = {
    "windows-1252": CLEAN.encode("cp1252"),
    "unmarked utf-16": CLEAN.encode("utf-16-le"),
    "sep line": "\ufeffsep=:\r\n" + to_csv(ROWS, delimiter=":"),
    "title": 'Tickets; "May\n"Exported, today";;\n;;\n\n' + to_csv(ROWS, delimiter=";"),
    "blank rows": to_csv([ROWS[0], [], ROWS[1], ["", " ", ""], *ROWS[2:], ["  "], []]),
    "no last line end": CLEAN[:-1],
    "padding": "".join(f' {a} , "{b.replace(chr(34), 2 * chr(34))}" , {c}\n' for a, b, c in ROWS),
    "short and long rows": to_csv([ROWS[0], [*ROWS[1], "", ""], ROWS[2][:2], ROWS[3]]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_like_the_clean_file(decide, clean_output, name):
    assert decide.table(EXPORTS[name]).stdout == clean_output


@pytest.mark.parametrize("name", ["Message Text", "MESSAGE_TEXT", "\xa0messageText "])
def test_the_column_is_found_however_it_is_spelled(decide, clean_output, name):
    output = decide.table(CLEAN.replace("context", name), "--column", "message_text").stdout
    assert from_csv(output)[1:] == from_csv(clean_output)[1:]


def test_text_that_no_program_quoted_stays_whole(decide):
    texts = ["Hello, you; there", '"Fine" she said', 'a 27" screen']
    rows = decide.objects("\n".join(["context", *texts]))
    assert [row["input"]["context"] for row in rows] == texts


@pytest.mark.parametrize("seed", range(4))
def test_an_unclosed_quote_costs_only_its_row(decide, seed):
    rng = random.Random(seed)
    texts = ["plain", "with, comma", 'a "quote"', "two\nlines", ",leading", '"', "end\n"]
    content, expected = "id,context,note\n", []
    for index in range(30):
        row = [str(index), "x" + rng.choice(texts), rng.choice([*texts[:4], ""])]
        broken = index == 29 or rng.random() < 0.2
        expected.append((content.count("\n") + 1, None if broken else row))
        content += f'{index},"never closed,note\n' if broken else to_csv([row])
    rows = decide.objects(content, status=1)
    assert [
        (row["line"], None if "error" in row else list(row["input"].values())) for row in rows
    ] == expected


def test_a_stray_quote_does_not_close_an_open_one(decide):
    rows = decide.objects('id,context,size\n1,"open,5\n2,fine,6\n3,screen,27"\n', status=1)
    assert ["error" in row for row in rows] == [True, False, False]
    rows = decide.objects('id,context,size\n1,"open,5\n2,"\nfine",6\n', status=1)
    assert ["error" in row for row in rows] == [True, False]


def check_faults(decide, head, good, faults):
    """Puts a good row around each bad one."""
    content = head + good + b"".join(row + b"\n" + good for row in faults)
    result = decide.table(content, "--json", status=1)
    rows = from_jsonl(result.stdout)
    assert [row["parsed_json"] for row in rows[::2]] == [rows[0]["parsed_json"]] * (len(faults) + 1)
    for index, (row, cause) in enumerate(zip(rows[1::2], faults.values(), strict=True)):
        assert row["line"] == head.count(b"\n") + 2 * index + 2
        assert cause in row["error"]
        assert f"standard input, line {row['line']}: {row['error']}\n" in result.stderr
    assert f"{len(faults)} of {len(rows)} rows could not be decided" in result.stderr


def test_bad_csv_rows_are_reported_in_place(decide):
    faults = {
        b"1,too,many": "3 cells, and the header has 2",
        b"1, ": "'context' is empty",
        b"1": "'context' is empty",
        b"1,caf\xe9": "not text in the file's encoding",
        b"1,a\0b": "NUL",
        b"1," + b"x" * CONTEXT: str(CONTEXT),
        b"1," + b"x" * (17 << 20): "limit of 16 MiB",
    }
    check_faults(decide, b"id,context\n", "é,good\n".encode(), faults)


def test_bad_json_lines_are_reported_in_place(decide):
    faults = {
        b'{"context": "cut': "not valid JSON",
        b'{"context": "a"} {"context": "b"}': "not valid JSON",
        b'{"context": "a", "n": NaN}': "not valid JSON",
        b'{"context": "a", "n": 1.}': "not valid JSON",
        b'{"context": "a", "n": 01}': "not valid JSON",
        b'["context"]': "not a JSON object",
        b'{"text": "a"}': "no 'context'",
        b'{"context": null}': "'context' is empty",
        b'{"context": 5}': "not a string",
        b'{"context": "a\\u0000b"}': "NUL",
        b'{"context": "\xff"}': "not text",
        b'{"context": "a", "n": ' + b"[" * 999 + b"]" * 999 + b"}": "nests deeper",
    }
    check_faults(decide, b"", '{"context": "good", "n": "é"}\n'.encode(), faults)


def test_a_damaged_utf16_unit_costs_only_its_row(decide):
    content = "context\na\nb\ud800c\nd\n".encode("utf-16", "surrogatepass") + b"e"
    assert ["error" in row for row in decide.objects(content, status=1)] == [False, True] * 2


def test_a_bad_first_line_does_not_hide_json_lines(decide):
    assert ["error" in row for row in decide.objects('oops\n{"context": "a"}', status=1)] == [1, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\nid;body\n1;a, b, c\n", "no column 'context', only 'id', 'body'; name the one"),
        ("context,context\na,b\n", "more than one column named 'context'"),
        ('[{"context": "a"}]', "jq -c '.[]'"),
        ('{\n  "context": "a"\n}', "not one object a line"),
        (b"PK\x03\x04rest", "save the sheet as CSV"),
        (gzip.compress(b"context\n", mtime=0), "zcat"),
        ("context" + "," * 20000, "limit of 16384 columns"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_table_fails_before_the_model_loads(decide, content, cause):
    assert cause in decide.error("--input", "-", "--model", "./absent", stdin=content)


def test_no_rows_give_no_results(decide):
    empty = decide.table("")
    assert (empty.stdout, "has no rows" in empty.stderr) == ("", True)
    assert from_csv(decide.table("context\n").stdout) == [["context", *ADDED]]


def test_formulas_stay_text(decide, tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", '=HYPERLINK("a","b")']
    harmless = ["-5", "+1.5e3", "a=b", "'quoted'"]
    schema = tmp_path / "schema.json"
    schema.write_text(json.dumps({"=f": {"choices": ["=a", "=b"]}}))
    content = to_csv([["context", "@h"], *[["x", cell] for cell in formulas + harmless]])
    header, *rows = from_csv(decide.table(content, "--schema", schema).stdout)
    assert header == ["context", "'@h", "'=f", "'=f_prob", "error"]
    assert [row[1] for row in rows] == ["'" + cell for cell in formulas] + harmless
    assert {row[2] for row in rows} <= {"'=a", "'=b"}


def test_names_in_use_are_not_used_again(decide):
    content = "context,Team,error,Saker Error,x,x,\nhi,a,b,c,d,e,f\n"
    added = ["urgent", "urgent_prob", "saker_team", "saker_team_prob", "saker_saker_error"]
    assert from_csv(decide.table(content).stdout)[0][7:] == added
    carried = decide.objects(content)[0]["input"]
    assert list(carried.items())[4:] == [("x", "d"), ("column_6", "e"), ("column_7", "f")]


def test_json_values_are_carried_as_they_are(decide):
    first = '{"context": "a", "id": 123456789012345678901234567890, "tags": [1.50, {"b": null}]}'
    content = first + '\n{"late": true, "context": "b", "id": null}\n'
    assert f'"input":{first},' in decide.table(content).stdout
    assert [row[:4] for row in from_csv(decide.table(content, "--format", "csv").stdout)] == [
        ["context", "id", "tags", "other_keys"],
        ["a", "123456789012345678901234567890", '[1.50,{"b":null}]', ""],
        ["b", "", "", '{"late":true}'],
    ]


def test_the_format_follows_the_name_of_the_file(decide, clean_output, tmp_path):
    for name in ("out.CSV", "out.tsv", "out.jsonl", "out"):
        assert decide.table(CLEAN, "--out", tmp_path / name).stdout == ""
    decide.table(CLEAN, "--out", tmp_path / "excel.csv", "--format", "excel")
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert len(from_jsonl(files.pop("out.jsonl"))) == 3
    assert from_csv(files.pop("out.tsv"), delimiter="\t") == from_csv(clean_output)
    assert files.pop("excel.csv") == "\ufeff" + clean_output
    assert files == {"out.CSV": clean_output, "out": clean_output}


def test_labels_match_however_they_are_typed(decide, tmp_path):
    booleans = {
        "true": ["Yes", "TRUE", "1", " y ", "1.0", "WAHR"],
        "false": ["no", "FALSE", "0", "N", "off", "Faux"],
    }
    choices = {
        "card_fee": ["Card Fee", "CARD-FEE", " cardFee\xa0"],
        "caf\xe9": ["Cafe\u0301"],
        "3": ["3.0", "03"],
        "-3": ["-3.00"],
        "1-2": ["1-2 "],
        "12": ["１２"],
        "=a": ["'=a"],
        "us": ["us"],
        "US": ["US"],
    }
    schema = tmp_path / "schema.json"
    schema.write_text(json.dumps({"is_ok": {"type": "boolean"}, "kind": {"choices": [*choices]}}))
    clean, typed = [["context", "is_ok", "kind"]], [["Context", "Is OK", " KIND"]]
    for index in range(36):
        is_ok, kind = [*booleans][index % 2], [*choices][index % 9]
        clean.append([f"Text {index}", is_ok, kind])
        spellings = booleans[is_ok][index // 2 % 6], choices[kind][index // 9 % len(choices[kind])]
        typed.append([f"Text {index}", *spellings])
    typed += [["Neither", "maybe", "Us"], ["Nor these", "2", "card"]]
    answers = []
    for rows, unknown in ((clean, 0), (typed, 4)):
        profile = tmp_path / "profile"
        assert decide.fit(to_csv(rows), profile, "--schema", schema)["unknown_labels"] == unknown
        result = decide("--schema", schema, "--profile", profile, "--context", "Text", "--json")
        answers.append(json.loads(result.stdout)["field_telemetry"])
    assert answers[0] == answers[1]
