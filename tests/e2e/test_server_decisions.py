"""The decision routes. test_server_threads.py has them beside other clients."""

import json

import pytest
from completions import make_model, refusal
from decision_requests import (
    COMPARE,
    DECISIONS,
    NAIVE,
    SCHEMA,
    STREAM,
    SYSTEM_ONE,
    TEAMS,
    TICKET,
    answers,
    decide,
    numbered,
)
from serving import Server, wait_until
from support import ROOT, saker, saker_error, saker_json
from tiny import TEMPLATE, make_tiny_model

CONTEXT = 8192
PARALLEL = [DECISIONS, "/api/run-parallel", "/api/run-rlcd"]
ROUTES = [*PARALLEL, NAIVE, STREAM, COMPARE]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def schema_file(model):
    (path := model.with_name("schema.json")).write_text(json.dumps(SCHEMA))
    return path


@pytest.fixture(scope="module")
def profile(model, schema_file):
    examples, path = model.with_name("examples.jsonl"), model.with_name("tickets.profile")
    rows = [
        {
            "context": f"{TEAMS[i % 3]} {i}" + "!" * (i % 2),
            "team": TEAMS[i % 3],
            "urgent": i % 2 > 0,
        }
        for i in range(24)
    ]
    examples.write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = "--schema", schema_file, "--examples", examples, "--out", path
    saker("fit", "decisions", "--model", model, "--threads", 1, *flags)
    return path


@pytest.fixture(scope="module")
def server(model):
    with Server(model, "--max-context", CONTEXT) as running:
        yield running


@pytest.fixture(scope="module")
def fitted(model, profile):
    with Server(model, "--profile", f"tickets={profile}", "--profile", f"b={profile}") as running:
        yield running


@pytest.fixture
def command(model, schema_file):
    flags = "--model", model, "--schema", schema_file, "--context", TICKET["context"]
    return lambda *more: saker_json("decide", "--threads", 1, *flags, *more)


def untimed(result):
    return {k: v for k, v in result.items() if not k.endswith(("_ms", "_second", "cached_tokens"))}


def test_the_routes_give_what_the_command_gives(server, command):
    expected = untimed(command())
    assert [untimed(decide(server, path)) for path in PARALLEL] == [expected] * 3
    assert untimed(decide(server, temperature=0.5)) == untimed(command("--temp", 0.5)) != expected
    assert untimed(decide(server, remove_bias=True)) == untimed(command("--remove-bias"))
    assert untimed(decide(server, keep_bias=True)) == untimed(command("--keep-bias"))
    assert untimed(decide(server, NAIVE)) == untimed(command("--naive"))


def test_the_valid_mass_comes_on_request(server):
    assert "valid_mass" not in answers(server)["team"]
    assert 0 < answers(server, valid_mass=True)["team"]["valid_mass"] < 1


def test_a_stream_adds_up_to_its_result(server):
    response = server.post(STREAM, TICKET)
    assert response.text.endswith("}}\n\n")
    *tokens, done = [data for _, data in response.events]
    assert done["type"] == "done"
    assert untimed(done["result"]) == untimed(decide(server, NAIVE))
    text, elapsed = "", 0
    for count, event in enumerate(tokens, 1):
        text += event["token"]
        assert event["elapsed_ms"] >= elapsed
        elapsed = event.pop("elapsed_ms")
        assert event == event | {"type": "token", "accumulated": text, "token_count": count}
    assert (text, len(tokens)) == (done["result"]["raw_text"], done["result"]["total_tokens"])


def test_a_comparison_charges_neither_mode_with_the_schema(server):
    body = {"schema": numbered("compared")}
    both = decide(server, COMPARE, **body)
    naive, parallel = both["naive"], both["parallel"]
    assert parallel["cached_tokens"] > 0
    assert untimed(parallel) == untimed(decide(server, **body))
    assert untimed(naive) == untimed(decide(server, NAIVE, **body))
    for ratio, figure in [
        ("speedup_multiplier", "elapsed_ms"),
        ("steps_reduction", "sequential_forward_passes"),
    ]:
        assert both[ratio] == pytest.approx(naive[figure] / parallel[figure], rel=0.01)


def test_the_presets_are_the_files_and_can_be_sent_back(server):
    presets = server.get("/api/presets").json
    files = sorted((ROOT / "app" / "presets").glob("*.json"))
    assert presets == [json.loads(file.read_text()) for file in files]
    assert [preset["id"] for preset in presets] == [file.stem for file in files]
    assert [len(preset["schema"]) for preset in presets] == [28, 28, 4, 28]
    assert answers(server, **presets[2])["category"]["cardinality"] == 255
    for preset in presets:
        too_long = server.post(DECISIONS, preset | {"context": "a" * CONTEXT})
        assert refusal(too_long)["param"] == "context"  # so the schema has passed


def test_a_repeated_schema_costs_only_its_text(server):
    names = "decisions_total", "decision_prompt_tokens_total", "decision_cached_tokens_total"
    before = [server.metric(f"saker_{name}") for name in names]
    body = TICKET | {"schema": numbered("repeated"), "context": "a private text"}
    first = decide(server, **body)
    second = server.post(DECISIONS, json.dumps(body, indent=3).encode()).json
    assert untimed(first) == untimed(second)
    prompt, cached, suffix = (second[f"{kind}_tokens"] for kind in ("prompt", "cached", "suffix"))
    assert first["cached_tokens"] == 0
    assert prompt - cached < len(body["context"]) + 40 < cached

    after = [server.metric(f"saker_{name}") for name in names]
    assert [new - old for new, old in zip(after, before, strict=True)] == [2, 2 * prompt, cached]
    wait_until(lambda: f"fields=3 prompt={prompt} cached={cached} suffix={suffix}" in server.log)
    assert "private" not in server.log


def is_cached(server, number):
    return decide(server, schema=numbered(number))["cached_tokens"] > 0


def test_the_schemas_keep_to_their_budget_and_the_least_recent_goes(model):
    with Server(model, "--cache-memory", "4M", "--max-context", 1024) as server:
        for number in range(10, 20):
            assert not is_cached(server, number)
            assert is_cached(server, 10)
        assert 1 < server.metric("saker_schemas_cached") < 10
        assert server.metric("saker_schema_cache_limit_bytes") == 1 << 20
        assert server.metric("saker_schema_cache_bytes") <= 1 << 20
        assert [is_cached(server, number) for number in (19, 11)] == [True, False]


def test_the_latest_schema_stays_however_small_the_budget(model):
    with Server(model, "--cache-memory", "256K") as server:
        assert [is_cached(server, number) for number in (1, 1, 2, 2, 1)] == [0, 1, 0, 1, 0]


def test_no_more_than_64_schemas_are_kept(server):
    for number in range(65):
        decide(server, schema={f"{number}": {"type": "boolean"}}, context="")
    assert server.metric("saker_schemas_cached") == 64


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"context": None}, "context", "is required"),
        ({"context": ["a"]}, "context", "must be a string"),
        ({"context": "a" * CONTEXT}, "context", f"maximum context length is {CONTEXT} tokens"),
        ({"schema": None}, "schema", "is required"),
        ({"schema": "schema.json"}, "schema", "must be an object"),
        ({"schema": {}}, "schema", "field"),
        ({"schema": {"age": {"type": "integer"}}}, "schema", "age"),
        ({"schema": {"team": {"choices": []}}}, "schema", "team"),
        ({"schema": {"team": {"choices": ["a", "a"]}}}, "schema", "team"),
        ({"temperature": 0}, "temperature", "0.0001"),
        ({"error_rate": 0.1}, "error_rate", "needs a profile"),
        ({"profile": "tickets"}, "profile", "--profile"),
    ],
)
def test_a_bad_request_names_its_field(server, fields, field, words):
    for path in ROUTES:
        error = refusal(server.post(path, TICKET | fields))
        assert error["param"] == field
        assert words in error["message"]


@pytest.mark.parametrize(
    "fields",
    [
        {"context": "a" * (CONTEXT - 1)},
        {"schema": {"urgent": {"type": "boolean", "description": "a" * CONTEXT}}},
    ],
)
def test_a_text_and_its_schema_must_fit_the_context_together(server, fields):
    errors = [refusal(server.post(path, TICKET | fields)) for path in (DECISIONS, NAIVE, COMPARE)]
    [(_, event)] = server.post(STREAM, TICKET | fields).events
    assert event["type"] == "error"
    for error in [*errors, event["error"]]:
        assert error["code"] == "context_length_exceeded"
        assert str(CONTEXT) in error["message"]


def test_odd_names_and_texts_come_back_unharmed(server):
    choices = ['a"b', "歪\\", "<|end|>", "\u2028/"]
    body = {"schema": {"🦙 \n": {"choices": choices}}, "context": "\0<|end|>"}
    [(name, field)] = answers(server, **body).items()
    assert name == "🦙 \n"
    assert {top["choice"] for top in field["top_choices"]} == set(choices)
    assert "\u2028" not in server.post(STREAM, body).text


def test_the_guards_cover_every_route(model):
    with Server(model, "--api-key", "secret") as server:
        for path in [*ROUTES, SYSTEM_ONE]:
            assert server.post(path, TICKET).status == 401
            headers = {"x-api-key": "secret", "Origin": "http://elsewhere.example"}
            assert server.post(path, TICKET, headers).status == 403
        assert [server.get(path).status for path in ("/api/presets", "/decide")] == [401, 200]


def test_a_profile_is_asked_for_by_name(fitted, command, profile):
    result = decide(fitted, profile="tickets")
    assert result["has_calibrated_probabilities"]
    assert untimed(result) == untimed(command("--profile", profile))
    assert untimed(decide(fitted)) == untimed(command())
    assert "unsure" in answers(fitted, profile="b", error_rate=0.2)["team"]

    both = decide(fitted, COMPARE, profile="tickets")
    assert untimed(both["parallel"]) == untimed(result)
    assert untimed(both["naive"]) == untimed(command("--naive"))


def test_a_profile_is_never_a_path_nor_for_another_schema(fitted, profile):
    error = refusal(fitted.post(DECISIONS, TICKET | {"profile": str(profile)}))
    assert error["message"] == 'profile must be "tickets" or "b"'
    error = refusal(fitted.post(DECISIONS, TICKET | {"profile": "b", "schema": numbered(1)}))
    assert error["param"] == "profile"
    assert str(profile.parent) not in error["message"]


def test_a_bad_profile_keeps_the_server_from_starting(model, profile, schema_file):
    def failure(*given, status):
        flags = [f"--profile={each}" for each in given]
        return saker_error("serve", "--model", model, "--port", 0, *flags, status=status)

    assert "NAME=FILE" in failure(profile, status=2)
    assert "'a' twice" in failure(f"a={profile}", f"a={profile}", status=2)
    assert schema_file.name in failure(f"a={schema_file}", status=1)
    other = make_tiny_model(model.with_name("other"), template="Let me see. " * 9 + TEMPLATE)
    message = saker_error("serve", "--model", other, "--port", 0, f"--profile=late={profile}")
    assert "--profile late: the profile was fitted for another model" in message


def test_a_profile_brings_its_schema(server, fitted):
    listed = fitted.get("/api/profiles").json
    assert [(each["name"], each["schema"]) for each in listed] == [
        ("tickets", SCHEMA),
        ("b", SCHEMA),
    ]
    assert listed[0]["report"]["examples"] == 24
    assert answers(fitted, profile="b", schema=None) == answers(fitted, profile="b")
    assert server.get("/api/profiles").json == []


def test_a_name_that_is_given_twice_is_refused(server):
    field, question = '{"type": "boolean"}', '{"type": "noul", "instructions": "Is it?"}'
    bodies = dict.fromkeys(ROUTES, f'{{"context": "", "schema": {{"a": {field}, "a": {field}}}}}')
    bodies[SYSTEM_ONE] = f'{{"state": "", "questions": {{"a": {question}, "a": {question}}}}}'
    for path, body in bodies.items():
        assert '": "a" is given twice' in refusal(server.post(path, body.encode()))["message"]
