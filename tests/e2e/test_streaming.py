"""Experts that do not fit the memory budget."""

import os
import re
import shutil

import numpy as np
import pytest
from checkpoints import WEIGHTS, editing_json, editing_tensors
from serving import Server
from support import FIXTURES, saker, saker_error, saker_json
from test_mixtures import EXPERTS, FLOATS
from test_parity import logits
from tiny import make_tiny_model

MIXTURES = 2
ONE_THREAD = "--threads", 1
SHORT_RUN = "run", "--raw", "--prompt", "a falcon", "--max-tokens", 6, "--ignore-eos", *ONE_THREAD


def least(model, *flags):
    line = saker_error(*SHORT_RUN, "--model", model, "--memory", 1, *flags)
    return int(re.search(r"too small for this model: the least is (\d+) bytes", line)[1])


def widen_experts(folder, width):
    """Gives the experts new weights, of more than the few pages that they have."""
    random = np.random.default_rng(0)
    with editing_json(folder / "config.json") as config:
        config["moe_intermediate_size"] = width
    with editing_tensors(folder / WEIGHTS) as tensors:
        for name in filter(lambda name: "experts." in name, tensors):
            shape = [40, width] if "down_proj" in name else [width, 40]
            values = random.normal(0, shape[1] ** -0.5, shape).astype("<f2")
            tensors[name] = {"dtype": "F16", "shape": shape, "data": values.tobytes()}
    return folder


@pytest.fixture(scope="module")
def floats(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streaming") / "model"
    return widen_experts(make_tiny_model(folder, fixture=FLOATS), 150)


@pytest.fixture(scope="module")
def packed(floats):
    out = floats.parent / "model.saker"
    saker("pack", floats, "--bits", 4, "--out", out, *ONE_THREAD)
    return out


@pytest.mark.parametrize("form", ["floats", "packed"])
def test_streaming_changes_no_bit(form, request):
    model = request.getfixturevalue(form)
    resident, budget = logits(FLOATS, *ONE_THREAD, model=model), least(model, "--threads", 2)
    for more, wave_size, chunk in [(0, 64, 150), (0, 1, 40), (200_000, 3, 7)]:
        flags = "--memory", budget + more, "--wave-size", wave_size, "--chunk", chunk
        assert np.array_equal(resident, logits(FLOATS, *flags, "--threads", 2, model=model))
    figures = saker_json(*SHORT_RUN, "--model", model, "--threads", 2, "--memory", budget + more)
    assert figures["experts"]["decode"]["hits"] > 0 < figures["experts"]["decode"]["misses"]


@pytest.mark.parametrize("name", ["glm_moe_dsa", "qwen3_5_moe"])
def test_shared_experts_and_an_mtp_head_stream_too(name, tmp_path):
    model = make_tiny_model(tmp_path / "model", fixture=name)
    budget = least(FIXTURES / name, "--exact")
    streamed = logits(name, "--exact", "--memory", budget, *ONE_THREAD)
    assert np.array_equal(streamed, logits(name, "--exact", *ONE_THREAD))
    run = *SHORT_RUN, "--model", model, "--mtp"
    drafting = saker_json(*run, "--memory", least(model, "--mtp"))
    assert drafting["drafted"] > 0 < drafting["experts"]["decode"]["misses"]
    assert drafting["tokens"] == saker_json(*SHORT_RUN, "--model", model)["tokens"]


@pytest.mark.parametrize("model", [FLOATS, "llama"])
def test_the_least_budget_is_the_least(model):
    flags = "--model", FIXTURES / model, "--prompt-tokens", 0, "--gen-tokens", 1, *ONE_THREAD
    budget = least(FIXTURES / model)
    assert ("experts" in saker_json("bench", *flags, "--memory", budget)) == (model == FLOATS)
    assert "too small" in saker_error("bench", *flags, "--memory", budget - 1)
    assert "experts" not in saker_json("bench", *flags)


@pytest.mark.parametrize("flag", [("--memory", "lots"), ("--memory", 0), ("--wave-size", 0)])
def test_a_wrong_flag_is_named(flag):
    assert flag[0] in saker_error("bench", *flag, status=2)


def test_a_long_prompt_is_one_step_that_reads_each_expert_once(packed):
    flags = "--model", packed, "--memory", least(packed)
    result = saker(*SHORT_RUN, *flags, "--prompt", "a falcon" * 62)
    assert re.search(r"experts in decode: \d+% hits, .*B read a token, .* stalled", result.stderr)
    run = saker_json(*SHORT_RUN, *flags, "--prompt", "a falcon" * 62)["experts"]
    assert (run["prefill"]["steps"], run["prefill"]["tokens"]) == (1, 496)
    assert run["decode"]["hits"] + run["decode"]["misses"] == 5 * MIXTURES * 3
    bench = saker_json("bench", *flags, "--repeat", 1, "--gen-tokens", 2, *ONE_THREAD)["experts"]
    assert (bench["prefill"]["steps"], bench["decode"]["steps"]) == (1, 2)
    assert 0 < bench["prefill"]["misses"] <= MIXTURES * EXPERTS


def usage_after_a_run(cache):
    flags = "--model", FIXTURES / FLOATS, "--prompt-tokens", 0, "--gen-tokens", 1, "--repeat", 1
    budget = least(FIXTURES / FLOATS)
    saker("bench", *flags, "--memory", budget, *ONE_THREAD, env={"SAKER_CACHE": cache})
    (file,) = cache.glob("*.usage")
    return file, np.frombuffer(file.read_bytes()[24:-8], "<f4").sum()


def test_usage_is_kept_across_runs(tmp_path):
    one_run = pytest.approx(2 * MIXTURES * 3, rel=0.01)
    cache = shutil.copytree(FIXTURES / "usage-v1", tmp_path / "cache")
    file, total = usage_after_a_run(cache)
    assert total / 2 == one_run
    file.write_bytes(file.read_bytes()[:50])
    assert usage_after_a_run(cache)[1] == one_run


def test_a_file_cut_short_fails_the_request_and_the_server_lives(packed, tmp_path):
    model = tmp_path / "model.saker"
    shutil.copy2(packed, model)
    body = {"messages": [{"role": "user", "content": "a falcon " * 40}], "max_tokens": 4}
    with Server(model, "--memory", least(model) + 100_000) as server:
        assert server.post("/v1/chat/completions", body).status == 200
        assert server.metric("saker_steps_total") == 4
        assert server.metric('saker_streaming_misses_total{phase="prefill"}') <= MIXTURES * EXPERTS
        assert 0 <= server.metric('saker_streaming_hit_ratio{phase="decode"}') < 1
        assert server.metric('saker_streaming_read_bytes_per_token{phase="decode"}') > 0
        assert server.metric('saker_streaming_stall_seconds_total{phase="prefill"}') >= 0

        body["messages"][0]["content"] = "The saker hunts in level flight."
        os.truncate(model, 0)
        failed = server.post("/v1/chat/completions", body)
        assert failed.status == 500
        assert "model.saker was cut short while in use" in failed.json["error"]["message"]
        assert server.get("/health").json["ok"]
        shutil.copy2(packed, model)
        assert server.post("/v1/chat/completions", body).status == 200
