"""Text completions, and the small routes."""

import json
import re

import numpy as np
import pytest
from completions import TEXT, chat, chunks, complete, ids, join, make_model, refusal, script
from openai_description import validate
from serving import Server
from support import FIXTURES, ROOT
from tiny import TRAINED_LENGTH, VOCABULARY, encode


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "tiny", bos=True)


@pytest.fixture(scope="module")
def server(model):
    with Server(f"{model}/", "--exact") as running:
        yield running


def texts(reply):
    return [choice["text"] for choice in reply["choices"]]


def test_prompt_logprobs_are_those_of_transformers(server):
    tokens = json.loads((FIXTURES / "llama" / "tokens.json").read_text())
    logits = np.fromfile(FIXTURES / "llama" / "logits.f32", "<f4").reshape(-1, VOCABULARY)
    expected = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    for _ in range(2):  # the second time, the prompt is in the cache
        reply = complete(server, prompt=tokens, echo=True, logprobs=1, max_tokens=0)
        scores = reply["choices"][0]["logprobs"]
        assert scores["token_logprobs"][0] is scores["top_logprobs"][0] is None
        chosen = expected[np.arange(len(tokens) - 1), tokens[1:]]
        assert scores["token_logprobs"][1:] == pytest.approx(chosen, abs=1e-3)
        best = [max(top.values()) for top in scores["top_logprobs"][1:]]
        assert best == pytest.approx(expected[:-1].max(axis=1), abs=1e-3)
        assert reply["usage"]["completion_tokens"] == 0


def test_echo_scores_every_token_and_places_it(server):
    fields = {"prompt": "ab", "echo": True, "logprobs": 0} | script("🦙", "c")
    [choice] = complete(server, **fields)["choices"]
    assert (choice["text"], choice["finish_reason"]) == ("ab🦙c", "stop")
    assert choice["logprobs"]["tokens"] == ["<|start|>", *"ab🦙c", "<|end|>"]
    assert choice["logprobs"]["text_offset"] == [0, 0, 1, 2, 3, 4]
    del choice["index"]
    assert join(chunks(server, TEXT, **fields)) == [choice]


def test_the_forms_of_a_prompt(server, model):
    prompts = ["One", "Two"]
    lists = [encode(model, prompt) for prompt in prompts]
    alone = [texts(complete(server, prompt=prompt))[0] for prompt in prompts]
    assert texts(complete(server, prompt=lists[0])) == alone[:1]
    assert texts(complete(server, prompt=lists)) == alone
    reply = complete(server, prompt=prompts, n=2)
    assert texts(reply) == [alone[0], alone[0], alone[1], alone[1]]
    assert reply["usage"]["prompt_tokens"] == sum(map(len, lists))
    assert [choice["text"] for choice in join(chunks(server, TEXT, prompt=prompts))] == alone
    assert texts(complete(server, prompt=ids("One"), echo=True, max_tokens=0)) == ["One"]


def test_a_text_is_not_split_into_parts_and_is_short_by_default(server):
    fields = {"prompt": "a"} | script("<think>", "b", "</think>")
    assert texts(complete(server, **fields)) == ["<think>b</think>"]
    assert "<think>" not in texts(complete(server, ban_tools=True, **fields))[0]
    usage = complete(server, prompt="a", max_tokens=None, ignore_eos=True)["usage"]
    assert usage["completion_tokens"] == 16


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"prompt": None}, "prompt"),
        ({"prompt": []}, "prompt"),
        ({"prompt": 5}, "prompt"),
        ({"prompt": [5, VOCABULARY]}, "prompt[1]"),
        ({"prompt": [[5], []]}, "prompt[1]"),
        ({"prompt": ["a", {}]}, "prompt[1]"),
        ({"prompt": ["a", "a" * TRAINED_LENGTH]}, "prompt[1]"),
        ({"prompt": ["a"] * 1000}, "prompt"),
        ({"logprobs": True}, "logprobs"),
        ({"suffix": "end"}, "suffix"),
        ({"response_format": {"type": "json_object"}}, "response_format.type"),
    ],
)
def test_a_wrong_field_is_named(server, fields, named):
    assert refusal(server.post(TEXT, {"prompt": "a"} | fields))["param"] == named


def test_tokenize(server, model):
    def tokenize(text, **fields):
        return server.post("/tokenize", {"content": text} | fields).json["tokens"]

    assert tokenize("ab<|end|>", add_special=True) == encode(model, "ab<|end|>")
    assert tokenize("<|end|>", parse_special=False) == ids("<|end|>")
    assert tokenize("a", with_pieces=True) == [{"id": ids("a")[0], "piece": "a"}]
    assert tokenize("") == []
    assert refusal(server.post("/tokenize", {}))["param"] == "content"


def test_status_routes(server):
    assert server.get("/health").json == {"ok": True, "status": "live"}
    assert server.request("HEAD", "/health").status == 200
    root = server.get("/").json
    assert (root["service"], root["status"], root["model"]) == ("saker", "live", "tiny")


def test_the_page_is_served_under_a_strict_policy(server):
    web = ROOT / "app" / "web"
    index = server.get("/", {"Accept": "text/html,*/*"})
    assert index.text == (web / "index.html").read_text()
    policy = index.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall("'(.*?)'", policy)) == {"none", "self", "script"}
    assert "Accept" in index.headers.get_all("Vary")
    assert server.get("/", {"Accept": "*/*"}).json["service"] == "saker"
    for path in web.rglob("*.*"):
        assert server.get(f"/web/{path.relative_to(web)}").text == path.read_text()
    for missing in ("", "chat", "../CMakeLists.txt", "index.html.js"):
        assert server.get(f"/web/{missing}").status == 404


def test_models(server, data):
    listed = server.get("/v1/models").json
    validate("ListModelsResponse", listed)
    [entry] = listed["data"]
    assert (entry["id"], entry["max_model_len"]) == ("tiny", TRAINED_LENGTH)
    assert server.get("/v1/models/tiny").json == entry
    assert refusal(server.get("/v1/models/other"), 404)["code"] == "model_not_found"


def test_metrics_count_what_happened(server):
    names = ["saker_prompt_tokens_total", "saker_generated_tokens_total"]
    before = list(map(server.metric, names))
    usage = chat(server)["usage"]
    gained = [server.metric(name) - old for name, old in zip(names, before, strict=True)]
    assert gained == [usage["prompt_tokens"], usage["completion_tokens"]]
    form = r'# HELP \w+ .+|# TYPE \w+ (gauge|counter)|\w+(\{\w+="\w+"\})? \d+'
    assert all(re.fullmatch(form, line) for line in server.get("/metrics").text.splitlines())
