"""POST /v1/systemone, with the client that TypeSafe publishes for it."""

import json

import pytest
from completions import make_model, refusal
from decision_requests import SYSTEM_ONE
from serving import Server

sdk = pytest.importorskip("typesafe_sdk", reason="the client needs Python 3.11")

STATE = "I was charged twice."
LEVELS = ["Can wait", {"within": "a week"}, ["today", "now"]]
OPTIONS = {f"team_{number}": None for number in range(40)} | {"billing": "Charges"}
YES_OR_NO = {"type": "noul", "instructions": "Angry?"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = make_model(tmp_path_factory.mktemp("models") / "tiny")
    with Server(model, "--max-context", 2048, "--api-key", "secret") as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with sdk.TypeSafeClient(base_url=server.url, api_key="secret", compression=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def reply(client):
    questions = {
        "refund": sdk.Noul(instructions="Wants money?", criteria={"true": "Says so"}),
        "team": sdk.Choice(instructions={"ask": "Who handles it"}, criteria=OPTIONS),
        "urgency": sdk.Score(instructions="How soon?", criteria=LEVELS),
    }
    return client.system_one(state=STATE, questions=questions)


def test_the_answers_are_those_of_the_same_schema(server, reply):
    levels = {"0": "Can wait", "1": '{"within":"a week"}', "2": '["today","now"]'}
    schema = {
        "refund": {"type": "boolean", "description": "Wants money? True if: Says so"},
        "team": {"description": '{"ask":"Who handles it"}', "choices": OPTIONS},
        "urgency": {"description": "How soon?", "choices": levels},
    }
    body = {"context": STATE, "schema": schema}
    result = server.post("/v1/decisions", body, {"x-api-key": "secret"}).json
    best = {
        name: {
            top["choice"]: pytest.approx(top["probability"], abs=1e-4)
            for top in field["top_choices"]
        }
        for name, field in result["field_telemetry"].items()
    }
    team, urgency = reply.choices["team"], reply.scores["urgency"]
    assert reply.nouls["refund"].noul == best["refund"]["true"]
    assert team.choice == result["parsed_json"]["team"]["value"]
    assert {option: team.probabilities[option] for option in best["team"]} == best["team"]
    assert {str(level): value for level, value in urgency.probabilities.items()} == best["urgency"]
    assert (reply.model, reply.usage.output_tokens) == ("tiny", 0)
    assert reply.usage.input_tokens > result["prompt_tokens"]


def test_every_option_has_its_probability(reply):
    team = reply.choices["team"]
    assert list(team.probabilities) == list(OPTIONS)
    assert min(team.probabilities.values()) > 0
    assert sum(team.probabilities.values()) == pytest.approx(1)
    even = 1 / len(OPTIONS)
    assert team.confidence == pytest.approx((max(team.probabilities.values()) - even) / (1 - even))


def test_a_score_is_the_expected_level(reply):
    urgency = reply.scores["urgency"]
    chances = urgency.probabilities
    assert urgency.legend == dict(enumerate(LEVELS))
    assert urgency.score == pytest.approx(chances[1] + 2 * chances[2])
    spread = sum(p * abs(level - max(chances, key=chances.get)) for level, p in chances.items())
    assert urgency.confidence == pytest.approx(max(0, 1 - spread / (2 / 3)), abs=1e-6)


def test_a_state_that_is_no_string_is_read_as_json(client):
    state = {"path": "a/b", "lines": [1.50, "歪"]}
    text = json.dumps(state, separators=(",", ":"), ensure_ascii=False)
    found = [client.system_one(state=s, questions={"a": YES_OR_NO}) for s in (state, text, "else")]
    assert found[0].answers == found[1].answers != found[2].answers


def test_a_question_may_have_any_name_and_one_option(client):
    names = ["schema", "type", "properties", "id", "context"]
    only = {"type": "choice", "criteria": {"only": None}}
    for asked in [names, *([name] for name in names)]:
        found = client.system_one(state=STATE, questions=dict.fromkeys(asked, only)).choices
        assert {name: (a.choice, a.confidence) for name, a in found.items()} == dict.fromkeys(
            asked, ("only", 1)
        )


def test_the_client_understands_errors(server, client):
    with pytest.raises(sdk.TypeSafeBadRequestError, match="maximum context length is 2048"):
        client.system_one(state="a" * 3000, questions={"a": YES_OR_NO})
    with (
        sdk.TypeSafeClient(base_url=server.url, api_key="wrong") as stranger,
        pytest.raises(sdk.TypeSafeAuthenticationError),
    ):
        stranger.system_one(state=STATE, questions={"a": YES_OR_NO})


def asking(**question):
    return {"questions": {"a": question}}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"state": None}, "state"),
        ({"state": 3}, "state"),
        ({"assets": {"a": {}}}, "assets"),
        ({"questions": {}}, "questions"),
        ({"questions": [YES_OR_NO]}, "questions"),
        ({"questions": {"a": None}}, "questions.a"),
        ({"questions": {"a": "Angry?"}}, "questions.a"),
        (asking(type="box"), "questions.a.type"),
        (asking(type="noul", instructions=True), "questions.a.instructions"),
        (asking(type="noul", criteria=["yes"]), "questions.a.criteria"),
        (asking(type="choice"), "questions.a.criteria"),
        (asking(type="choice", criteria={}), "questions.a.criteria"),
        (asking(type="choice", criteria={"x": 1}), "questions.a.criteria.x"),
        (asking(type="score", criteria=["one"]), "questions.a.criteria"),
        (asking(type="score", criteria=["level"] * 11), "questions.a.criteria"),
        (asking(type="score", criteria=["low", None]), "questions.a.criteria[1]"),
    ],
)
def test_a_bad_request_names_its_field(server, fields, field):
    body = {"state": STATE, "questions": {"a": YES_OR_NO}} | fields
    assert refusal(server.post(SYSTEM_ONE, body, {"x-api-key": "secret"}))["param"] == field
