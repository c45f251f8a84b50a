"""`saker serve --experts`: routing, and what an expert changes."""

import csv
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from profiles import as_lines, make_rows, probabilities
from routing import ADAPTER, CHAT, HIGH, LOW, MIDDLE, Panel, ask, conversation, route
from serving import Server
from support import FIXTURES, ROOT, saker, saker_error, saker_json
from tiny import make_tiny_model

SYSTEM = "Be <|end|> brief."


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    return Panel(tmp_path_factory.mktemp("experts"))


def decide(panel, text):
    profile = "--profile", panel.folder / "router.profile"
    result = saker_json("decide", *panel.flags[:4], *profile, "--context", text)
    return result["field_telemetry"]["topic"]


@pytest.fixture(scope="module")
def vague(panel):
    """The router's answer to a "text" between low and middle, of which it is half sure."""
    rows = [row for row in make_rows(200, seed=1) if row["letters"] != "high"]
    flags = *panel.flags[:4], "--profile", panel.folder / "router.profile", "--input", "-", "--json"
    lines = saker("decide", *flags, stdin=as_lines(rows)).stdout.splitlines()
    answers = [
        json.loads(line)["field_telemetry"]["topic"] | {"text": row["context"]}
        for line, row in zip(lines, rows, strict=True)
    ]
    answers = [answer for answer in answers if answer["value"] != "high"]
    return min(answers, key=lambda answer: abs(answer["confidence"] - 0.55))


@pytest.fixture(scope="module")
def server(panel, vague):
    router = {"profile": "router.profile", "switch_confidence": vague["confidence"] + 0.01}
    file = panel.write(router=router, low={"system": SYSTEM}, high={"adapter": str(ADAPTER)})
    with Server(panel.model, "--experts", file, "--alias", "tiny") as server:
        yield server


@pytest.fixture(scope="module")
def plain(panel):
    with Server(panel.model) as server:
        yield server


def test_the_router_is_the_decision_of_its_profile(panel, server):
    for text, expert in {LOW: "low", MIDDLE: "middle", HIGH: "high"}.items():
        report = server.post(CHAT, {"query": text, "max_tokens": 1}).json["x_rushd"]
        assert report.pop("probability") == pytest.approx(
            probabilities(decide(panel, text))[expert]
        )
        assert 0 < report.pop("router_ms") < report.pop("elapsed_ms")
        rest = {"route": "routed", "mode": "full", "nci": None, "saved_layers": 0}
        assert report == {"expert": expert, **rest}


def test_a_request_may_name_its_expert(server):
    assert route(server, LOW, expert="high") == ("high", "named")
    assert route(server, LOW, model="high") == ("high", "named")
    assert route(server, LOW, model="high", expert="auto") == ("high", "named")
    assert route(server, LOW, model="high", expert="middle") == ("middle", "named")
    assert route(server, LOW, model="gpt-4o") == ("low", "routed")
    for name in "nobody", 5, "":
        refused = server.post(CHAT, {"query": LOW, "expert": name})
        assert (refused.status, refused.json["error"]["param"]) == (400, "expert")
        assert '"low", "middle", "high"' in refused.json["error"]["message"]


def test_the_real_client_lists_experts_and_streams_the_report(server):
    with openai.OpenAI(base_url=server.url + "/v1", api_key="none") as client:
        assert [model.id for model in client.models.list()] == ["tiny", "low", "middle", "high"]
        assert client.models.retrieve("low").description == "Letters like abcdefgh"
        request = {"model": "tiny", "messages": conversation(HIGH), "max_tokens": 3}
        *others, last = client.chat.completions.create(**request, stream=True)
    assert last.x_rushd["expert"] == "high"
    assert not any(hasattr(chunk, "x_rushd") for chunk in others)


def test_the_other_formats_are_routed_too(server):
    body = {"messages": conversation(LOW), "max_tokens": 1}
    message = server.post("/v1/messages", body).json
    assert message["x_rushd"]["expert"] == "low"
    counted = server.post("/v1/messages/count_tokens", body).json["input_tokens"]
    assert counted == message["usage"]["input_tokens"] + message["usage"]["cache_read_input_tokens"]
    events = dict(server.post("/v1/messages", body | {"stream": True}).events)
    assert events["message_delta"]["x_rushd"]["expert"] == "low"
    response = server.post("/v1/responses", {"input": HIGH, "max_output_tokens": 1}).json
    assert response["x_rushd"]["expert"] == "high"
    for fields, expert in ({}, None), ({"model": "high"}, "high"):
        completion = server.post("/v1/completions", {"prompt": LOW, "max_tokens": 1} | fields).json
        assert completion["x_rushd"]["expert"] == expert


def test_a_conversation_keeps_its_expert_unless_the_router_is_sure(server, vague):
    assert route(server, vague["text"]) == (vague["value"], "routed")
    assert route(server, HIGH) == ("high", "routed")
    assert route(server, HIGH, vague["text"]) == ("high", "kept")
    assert route(server, HIGH, vague["text"], LOW) == ("low", "routed")
    assert route(server, MIDDLE + "!", expert="high") == ("high", "named")
    assert route(server, MIDDLE + "!", vague["text"]) == ("high", "kept")


def test_a_conversation_that_the_server_never_saw_is_routed_from_its_turns(server, vague):
    assert route(server, LOW, HIGH + "s", vague["text"], vague["text"]) == ("high", "kept")


def test_the_results_of_calls_stay_with_the_expert_that_asked(server):
    messages = conversation(LOW + "c")
    assert route(server, messages=messages, expert="high") == ("high", "named")
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    messages += [{"role": "assistant", "content": "", "tool_calls": [call]}]
    messages += [{"role": "tool", "tool_call_id": "1", "content": MIDDLE}]
    assert route(server, messages=messages) == ("high", "kept")


def test_a_system_prompt_goes_ahead_of_the_request_s_own(server, plain):
    def with_system(content):
        return [{"role": "system", "content": content}, *conversation(LOW)]

    assert ask(server, LOW)["choices"] == ask(plain, messages=with_system(SYSTEM))["choices"]
    joined = ask(plain, messages=with_system(SYSTEM + "\n\nMine."))["choices"]
    for content in "Mine.", [{"type": "text", "text": "Mine."}]:
        assert ask(server, messages=with_system(content))["choices"] == joined
    wrong = {"messages": [*conversation(LOW), {"role": "assistant", "content": 5}]}
    assert server.post(CHAT, wrong).json == plain.post(CHAT, wrong).json


def test_experts_that_share_steps_and_a_cache_answer_as_they_do_alone(panel, server, plain):
    question = MIDDLE * 10
    with Server(panel.model, "--adapter", ADAPTER) as adapted:
        alone = {"high": ask(adapted, question), "middle": ask(plain, question)}
    assert alone["high"]["choices"] != alone["middle"]["choices"]
    names = list(alone) * 4
    with ThreadPoolExecutor(len(names)) as pool:
        replies = pool.map(lambda name: ask(server, question, expert=name)["choices"], names)
        assert list(replies) == [alone[name]["choices"] for name in names]


def test_metrics_and_the_log_tell_who_answered(server):
    counter = 'saker_expert_requests_total{expert="low",route="routed"}'
    before = [server.metric(name) for name in (counter, "saker_routings_total")]
    route(server, LOW)
    assert [server.metric(name) - 1 for name in (counter, "saker_routings_total")] == before
    assert server.metric("saker_routing_seconds_total") > 0
    assert re.search(r"200 \S+ expert=low route=routed probability=[\d.]+ router=\S+s", server.log)


def test_the_default_answers_when_the_router_is_unsure(panel, vague):
    router = {"profile": "router.profile", "min_confidence": vague["confidence"] + 0.01}
    router["switch_confidence"] = 2
    with Server(panel.model, "--experts", panel.write("high", router)) as server:
        report = ask(server, vague["text"])["x_rushd"]
        assert (report["expert"], report["route"]) == ("high", "default")
        assert report["probability"] == pytest.approx(probabilities(vague)["high"])
        assert route(server, "") == ("high", "default")
        assert route(server, vague["text"], LOW) == ("low", "routed")
        assert route(server, vague["text"], LOW, MIDDLE) == ("low", "kept")


def test_a_router_of_its_own_needs_no_profile_and_may_fail(panel, tmp_path):
    small = make_tiny_model(tmp_path / "small", fixture="qwen2")
    file = panel.write("high", {"model": str(small), "min_confidence": 0})
    flags = "--model", small, "--threads", 1, "--schema", file, "--remove-bias"
    expected = saker_json("decide", *flags, "--context", LOW)["parsed_json"]["topic"]
    with Server(panel.model, "--experts", file, "--max-context", 4096) as server:
        report = ask(server, LOW)["x_rushd"]
        assert report["expert"] == expected["value"]
        assert report["probability"] == pytest.approx(expected["prob"], abs=1e-4)
        assert route(server, "é" * 700 + "x" * 700) == ("high", "default")
        assert server.metric("saker_routing_failures_total") == 1
        assert "note: the router failed: " in server.log


@pytest.fixture(scope="module")
def others(panel):
    """Two more models, of which one has an adapter."""
    shutil.copytree(FIXTURES / "adapters" / "qwen3_5", panel.folder / "lora")
    make_tiny_model(panel.folder / "second", fixture="qwen3")
    make_tiny_model(panel.folder / "third", fixture="qwen3_5")
    return {"low": {"model": "second"}, "high": {"model": "./third", "adapter": "lora"}}


def test_experts_have_models_of_their_own(panel, others):
    with Server(panel.folder / "third", "--adapter", panel.folder / "lora") as alone:
        expected = ask(alone, HIGH)["choices"]
    file = panel.write(**others, middle={"model": "model"})
    with Server(panel.model, "--experts", file) as server:
        ask(server, MIDDLE)
        assert server.metric("saker_expert_models_loaded") == 0
        assert ask(server, HIGH)["choices"] == expected
        (panel.folder / "second").rename(panel.folder / "gone")
        failed = server.post(CHAT, {"query": LOW})
        (panel.folder / "gone").rename(panel.folder / "second")
        assert (failed.status, failed.json["error"]["code"]) == (500, "expert_not_loaded")
        ask(server, LOW)
        assert server.metric("saker_expert_models_loaded") == 2
        assert server.metric("saker_replies_total") == 3


def test_models_take_turns_within_the_memory(panel, others, tmp_path):
    def needed(name):
        flags = "--model", panel.folder / name, "--threads", 1, "--prompt", LOW
        refusal = saker_error("run", *flags, "--memory", 1)
        return int(re.search(r"the least is (\d+)", refusal)[1])

    enough = needed("model") + max(needed("second"), needed("third")) + (1 << 20)
    flags = "--experts", panel.write(**others), "--state-dir", tmp_path
    tight = "serve", *panel.flags[:4], "--port", 0, *flags, "--memory", enough - (2 << 20)
    assert "set aside for the experts' models" in saker_error(*tight)
    with Server(panel.model, *flags, "--memory", enough) as server:
        first = {text: ask(server, text)["choices"] for text in (LOW, MIDDLE, HIGH)}
        assert ask(server, LOW)["usage"]["prompt_tokens_details"]["cached_tokens"] > 0
        assert server.metric("saker_expert_model_loads_total") == 3
        texts = list(first) * 4
        with ThreadPoolExecutor(len(texts)) as pool:
            replies = pool.map(lambda text: ask(server, text)["choices"], texts)
            assert list(replies) == [first[text] for text in texts]
        assert server.metric("saker_expert_models_loaded") == 1
        assert server.metric("saker_replies_total") == 16
    with Server(panel.model, *flags, "--memory", 2 * enough) as server:
        assert {text: ask(server, text)["choices"] for text in first} == first
        assert server.metric("saker_expert_models_loaded") == 2


def test_an_expert_exits_early_as_run_does(panel, others):
    predictor = FIXTURES / "skip" / "qwen3_5.safetensors"
    third, skip = panel.folder / "third", ["--skip-mode", "lossy", "--nci-threshold", -2]
    flags = "--model", third, "--threads", 1, "--prompt", HIGH, "--max-tokens", 8, "--ignore-eos"
    alone = saker_json("run", *flags, "--skip", predictor, *skip)
    assert alone["saved_layers"] > 0

    def check(reply):
        assert reply["choices"][0]["message"]["content"] == alone["text"]
        for key in "mode", "nci", "fidelity", "saved_layers":
            assert reply["x_rushd"][key] == pytest.approx(alone[key], abs=1e-4)

    file = panel.write(low={"model": "./third/"}, high={"model": "third", "skip": str(predictor)})
    with Server(panel.model, "--experts", file, *skip) as server:
        check(ask(server, HIGH))
        assert ask(server, LOW)["x_rushd"]["nci"] is None
        assert server.metric("saker_expert_models_loaded") == 1
        assert server.metric("saker_saved_layers") == alone["saved_layers"]
        assert "mode=early nci=" in server.log
    with Server(third, "--skip", predictor, *skip) as server:
        check(ask(server, HIGH))
        assert ask(server, HIGH, n=2)["x_rushd"]["saved_layers"] == 2 * alone["saved_layers"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"experts": {"a": {"description": "x"},}}', "is not valid JSON"),
        ('{"experts": {"a": {"description": ""}, "a": {"description": ""}}}', "twice"),
        ("[]", "must be a JSON object"),
        ('{"experts": {}}', "experts must have from 1 to 1024 members"),
        ('{"experts": {"a": {}}}', "experts.a.description is required"),
        ('{"experts": {"a": null}}', "experts.a is required"),
        ('{"experts": {"auto": {"description": ""}}}', 'the name "auto"'),
        ('{"experts": {"a\\n": {"description": ""}}}', "without control characters"),
        ('{"experts": {"a": {"description": "", "sytem": ""}}}', "experts.a.sytem is not known"),
        ('{"experts": {"a": {"description": "", "adapter": "./x"}}}', 'the expert "a": '),
        ('{"experts": {"a": {"description": "", "adapter": "."}}}', "adapter_config.json"),
        ('{"experts": {"a": {"description": "", "model": "."}}}', "has no model.safetensors"),
        ('{"default": "b", "experts": {"a": {"description": ""}}}', 'of the experts: "a"'),
        ('{"router": {"min_confidence": "1"}, "experts": {"a": {"description": ""}}}', "number"),
    ],
)
def test_a_bad_file_stops_the_start(panel, tmp_path, text, words):
    (tmp_path / "experts.json").write_text(text)
    flags = "--model", panel.model, "--port", 0, "--threads", 1
    assert words in saker_error("serve", *flags, "--experts", tmp_path / "experts.json")


@pytest.mark.parametrize("slip", [",", " // the last\n"])
def test_a_file_with_a_slip_is_not_taken_for_a_schema(tmp_path, slip):
    (tmp_path / "experts.json").write_text('{"experts": {"a": {"description": "A"}' + slip + "}}")
    assert "is not valid JSON" in saker_error("decide", "--schema", tmp_path / "experts.json")


def test_a_profile_must_have_the_experts_as_its_choices(panel):
    file = panel.write(router={}, fourth={})
    flags = "--port", 0, "--experts", file, "--router-profile", panel.folder / "router.profile"
    assert "whose choices are the experts" in saker_error("serve", *panel.flags[:4], *flags)


def test_the_example_fits_and_serves(panel, tmp_path):
    folder, profile = ROOT / "examples" / "experts", tmp_path / "router.profile"
    with (folder / "model-labelled-queries.csv").open(encoding="utf-8", newline="") as file:
        labels = [row["topic"] for row in csv.DictReader(file)]
    files = "--schema", folder / "experts.json", "--examples", file.name, "--out", profile
    report = saker_json("fit", "decisions", *panel.flags[:4], *files, "--baseline", 0)
    names = list(json.loads((folder / "experts.json").read_text())["experts"])
    assert report["fields"][0]["examples"] == {name: labels.count(name) for name in names}
    flags = "--experts", folder / "experts.json", "--router-profile", profile
    with Server(panel.model, *flags) as server:
        assert route(server, "") == ("geo", "default")
