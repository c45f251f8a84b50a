"""What `saker info` says of a model that it does not load."""

import json
import shutil

import pytest
from checkpoints import copy_fixture, editing_json
from support import FIXTURES, LOAD, saker, saker_error, saker_json

GLM_5_2 = {
    "model_type": "glm_moe_dsa",
    "hidden_size": 6144,
    "intermediate_size": 12288,
    "num_hidden_layers": 78,
    "num_attention_heads": 64,
    "num_key_value_heads": 64,
    "vocab_size": 154880,
    "index_topk_freq": 4,
    "index_skip_topk_offset": 3,
    "num_nextn_predict_layers": 1,
}


def info(model, *flags, **options):
    return saker_json("info", model, "--threads", 1, *flags, **options)


@pytest.mark.parametrize(
    ("name", "flags", "tolerance"),
    [
        ("llama", ["--bits", 3], 0),
        ("qwen3_moe", [], 0),
        ("qwen3_5", ["--bits", 4], 0.01),
        ("tiny-agent", [], 0.01),
        ("qwen3_moe-mlx", [], 0.02),
        ("glm_moe_dsa-fp8", [], 0.02),
    ],
)
def test_the_sizes_are_those_of_the_loaded_model(name, flags, tolerance, tmp_path):
    cache = {"SAKER_CACHE": tmp_path / "cache"}
    told = info(FIXTURES / name, *flags, env=cache)
    assert not list(tmp_path.glob("cache/*.saker"))
    loaded = saker_json(*LOAD, "--model", FIXTURES / name, "--threads", 1, *flags, env=cache)
    assert told["weight_bytes"] == loaded["weight_bytes"]
    kept = sum(file.stat().st_size for file in tmp_path.glob("cache/*.saker"))
    assert 0.7 * kept <= told["disk"]["converted_bytes"] <= kept

    shutil.copy(FIXTURES / name / "config.json", tmp_path)
    bare = info(tmp_path, *flags, env=cache)
    assert bare["from_config_alone"] > told["from_config_alone"]
    assert bare["shape"] == told["shape"]
    assert bare["capabilities"] == told["capabilities"]
    assert bare["weight_bytes"] == pytest.approx(told["weight_bytes"], rel=tolerance, abs=0)


def test_a_download_under_way_goes_by_the_config(tmp_path):
    folder = copy_fixture("llama", tmp_path)
    (folder / "model-00002-of-00003.safetensors").unlink()
    assert info(folder)["from_config_alone"]


def test_the_least_budget_is_what_loading_asks_for():
    budget = info(FIXTURES / "qwen3_moe", "--memory", 1)["budget"]
    assert not budget["fits"]
    load = *LOAD, "--model", FIXTURES / "qwen3_moe", "--threads", 1, "--memory"
    assert f"the least is {budget['least_budget_bytes']} bytes" in saker_error(*load, 1)
    assert "stream from disk" in saker(*load, budget["whole_budget_bytes"] - 1).stderr
    assert "stream from disk" not in saker(*load, budget["whole_budget_bytes"]).stderr


def test_full_size_glm_from_its_config(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(GLM_5_2))
    result = info(tmp_path, "--bits", 4, "--memory", "32G", env={"SAKER_CACHE": tmp_path / "cache"})
    assert result["shape"]["parameters"] == pytest.approx(744e9, rel=0.002)  # as published
    assert result["shape"]["active_parameters"] == pytest.approx(40e9, rel=0.02)
    assert result["budget"]["streams"]
    speed = result["speed"]
    disk_limit = speed["disk_bytes_per_second"] / speed["read_bytes_per_token"]
    assert 0 < speed["expected_decode_tps"] < min(disk_limit, speed["expected_prefill_tps"])
    assert not list((tmp_path / "cache").iterdir())

    with editing_json(tmp_path / "config.json") as config:
        config |= {"num_hidden_layers": 1024, "n_routed_experts": 4096}
    assert "more tensors than any model has" in saker_error("info", tmp_path)
