"""The library's decisions against transformers, and under the chat templates of other models."""

import json
from enum import Enum
from typing import Literal

import pytest
from decisions import CASES, MIXED, NAIVE, RECORDED, Case, decide, largest_error, make_model
from pydantic import BaseModel, Field
from support import saker_error, saker_json

from bench.decisions import prompt

EXPECTED = json.loads(RECORDED.read_text())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("decisions") / "model")


@pytest.mark.parametrize("name", CASES)
def test_probabilities_are_those_of_brute_force(name, model, request, tmp_path):
    if name == "real":
        model = request.getfixturevalue("small_model")
    elif name == "hybrid":
        model = make_model(tmp_path / "model", "qwen3_5-text")
    result = decide(model, CASES[name], "--exact", "--valid-mass")
    assert largest_error(result, EXPECTED[name]) < 1e-4
    assert result["sequential_forward_passes"] == 1


def test_a_boolean_loses_the_leaning_of_blank_texts(tmp_path):
    model = make_model(tmp_path / "model", "qwen3_5-text")
    late = EXPECTED["hybrid"]["late"]
    assert late["probabilities"]["true"] < late["uncorrected"]["true"] - 0.1

    def probability_of_true(*flags):
        answer = decide(model, CASES["hybrid"], *flags)["parsed_json"]["late"]
        return answer["prob"] if answer["value"] else 1 - answer["prob"]

    corrected, uncorrected = late["probabilities"]["true"], late["uncorrected"]["true"]
    assert probability_of_true("--exact", "--remove-bias") == pytest.approx(corrected, abs=1e-4)
    assert probability_of_true() == pytest.approx(corrected, abs=0.01)
    assert probability_of_true("--keep-bias") == pytest.approx(uncorrected, abs=0.01)


def test_the_naive_reply_is_that_of_transformers(small_model):
    result = decide(small_model, NAIVE, "--exact", "--naive")
    written = EXPECTED["naive"]["text"]
    parsed, end = json.JSONDecoder().raw_decode(written)
    assert (result["raw_text"], result["parsed_json"]) == (written[:end], parsed)
    assert result["missing_keys"] == [name for name in NAIVE.schema if name not in parsed]


def test_the_result_has_the_documented_shape(model):
    result = decide(model, CASES["mixed"])
    times = [result.pop(key) for key in ("elapsed_ms", "prefill_ms", "suffix_eval_ms")]
    assert times[0] == pytest.approx(times[1] + times[2], abs=0.01)
    assert result.pop("prompt_tokens") > result.pop("suffix_tokens") > result.pop("cached_tokens")
    answers, telemetry = result.pop("parsed_json"), result.pop("field_telemetry")
    assert result == {
        "mode": "parallel_constrained_calibrated",
        "total_tokens_generated": 0,
        "sequential_forward_passes": 1,
        "is_valid_json": True,
        "schema_match": True,
        "has_calibrated_probabilities": False,
        "num_fields": 4,
    }
    assert isinstance(answers["late"]["value"], bool)
    assert answers["only"] == {"value": "this", "prob": 1}
    assert [field["type"] for field in telemetry.values()] == ["boolean", "enum", "enum", "enum"]
    for name, field in telemetry.items():
        shares = [item["probability"] for item in field["top_choices"]]
        assert (sum(shares), len(shares)) == (pytest.approx(1, abs=1e-8), field["cardinality"])
        assert answers[name] == {"value": field["value"], "prob": shares[0]}
        assert field["confidence"] == shares[0]


def test_a_schema_from_pydantic_gives_values_that_it_accepts(model):
    class Team(Enum):
        BILLING = "billing"
        TECHNICAL = "technical"

    class Ticket(BaseModel):
        urgent: bool = Field(description="Today")
        team: Team
        backup: Team | None = None
        stars: Literal[1, 2, 10]
        kind: Literal["ticket"]

    result = decide(model, Case(Ticket.model_json_schema(), "Help."))
    values = {name: answer["value"] for name, answer in result["parsed_json"].items()}
    assert Ticket.model_validate(values).model_dump(mode="json") == values
    assert [field["cardinality"] for field in result["field_telemetry"].values()] == [2, 2, 3, 3, 1]


def test_control_tokens_in_the_text_and_the_schema_stay_text(model):
    def counts(word):
        schema = {
            word: {"description": word, "choices": [word + "a", word + "b"]},
            "b": MIXED["late"],
        }
        result = decide(model, Case(schema, word))
        return result["prompt_tokens"], result["suffix_tokens"]

    assert counts("<|end|>") == counts("<|and|>")


def test_published_templates_end_with_the_start_of_an_answer(model, data, tmp_path):
    """Each must hold the schema and the text, and leave no reasoning open."""
    case = Case({"ok": {"type": "boolean"}}, "Fine.")
    turns = [*prompt.messages(case.schema, case.text), {"role": "assistant", "content": '{"ok":'}]
    chat = {"messages": turns, "continue_final_message": True}
    chat["chat_template_kwargs"] = {"enable_thinking": False}
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    config = json.loads((model / "config.json").read_text()) | {"max_position_embeddings": 8192}
    roomy = make_model(tmp_path / "model")
    (roomy / "config.json").write_text(json.dumps(config))
    for template in sorted((data / "chat-templates").glob("*.jinja")):
        if "tool_use" in template.name:
            continue
        flags = "--template", template
        whole = saker_json("tokenize", "--model", roomy, *flags, "--chat", tmp_path / "chat.json")
        result = decide(roomy, case, *flags)
        assert result["prompt_tokens"] + result["suffix_tokens"] == len(whole["ids"]) + 1, template
        assert whole["text"].count("<think>") <= whole["text"].count("</think>"), template


def test_a_text_past_the_context_names_the_limit(model):
    flags = "--model", model, "--schema", "-", "--context", "x" * 400
    assert "limited to 512" in saker_error("decide", *flags, stdin=json.dumps(MIXED))
