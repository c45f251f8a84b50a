"""Latent and sparse attention. tools/make_latent_fixtures.py stored the oracles' logits, and
tools/make_hybrid_fixtures.py those of qwen3_5_moe."""

import json
import re

import numpy as np
import pytest
from checkpoints import WEIGHTS, copy_fixture, editing_json, editing_tensors, saker_logits
from safetensors.numpy import save_file
from support import FIXTURES, saker, saker_error, saker_json
from test_families import edited
from test_parity import EXACT_TOLERANCE, errors, largest_error, logits, matches
from tiny import make_tiny_model

GLM, DEEPSEEK = "glm_moe_dsa", "deepseek_v3"
LATENT = [GLM, f"{GLM}-fp8", f"{GLM}-mlx", DEEPSEEK, f"{DEEPSEEK}-mlx"]
REBUILT = ("--mla", "rebuilt")
ROUNDED_MEDIAN = 0.1  # of logits near 1: rounding changes some rows' positions and experts
BUDGET = 70  # GLM's index_topk
TOKENS = json.loads((FIXTURES / GLM / "tokens.json").read_text())


def last_logits(model, tokens, *flags):
    (model / "ids.json").write_text(json.dumps(tokens))
    return saker_logits(model, model / "ids.json", "--exact", *flags)[-1]


@pytest.mark.parametrize("name", [*LATENT, "qwen3_5_moe", "qwen3_5_moe-mlx"])
def test_logits_match(name):
    assert largest_error(name, "--exact") < EXACT_TOLERANCE
    assert np.median(errors(name)) < ROUNDED_MEDIAN


@pytest.mark.parametrize("name", LATENT)
def test_the_two_forms_agree(name):
    difference = np.abs(logits(name, "--exact", *REBUILT) - logits(name, "--exact")).max()
    assert 0 < difference < EXACT_TOLERANCE


@pytest.mark.parametrize("flags", [("--kv-bits", 8), ("--bits", 8)])
def test_eight_bits_are_close(flags):
    assert np.median(errors(DEEPSEEK, *flags)) < 0.03


@pytest.mark.parametrize(
    ("name", "flags"), [(GLM, ("--bits", 4)), (f"{GLM}-fp8", ()), (f"{GLM}-mlx", ())]
)
def test_a_packed_file_changes_no_bit(name, flags, tmp_path):
    saker("pack", "--model", FIXTURES / name, *flags, "--out", tmp_path / "model.saker")
    packed = logits(name, "--chunk", 7, "--threads", 1, model=tmp_path / "model.saker")
    assert np.array_equal(packed, logits(name, *flags))


def test_a_calibrated_model_drafts_without_changing_its_reply(tmp_path):
    model = make_tiny_model(tmp_path / GLM, fixture=GLM)
    call = ("run", "--model", model, "--bits", 8, "--prompt", "a b " * 20, "--max-tokens", 20)
    call += ("--ignore-eos", "--threads", 1)
    reply = saker_json(*call, "--mtp")
    assert reply["drafted"] > 0
    assert reply["tokens"] == saker_json(*call)["tokens"]
    assert np.median(errors(GLM, "--bits", 8, model=model)) < ROUNDED_MEDIAN


def test_an_early_exit_skips_whole_groups_of_layers(tmp_path):
    model = make_tiny_model(tmp_path / GLM, fixture=GLM)
    with editing_json(model / "config.json") as config:  # the MTP head's layer becomes the fifth
        config.update(num_hidden_layers=5, mlp_layer_types=None)
        config["indexer_types"].append("full")
        width = config["hidden_size"]
    with editing_tensors(model / WEIGHTS) as tensors:
        for name in list(tensors):
            if re.match(r"model.layers.4.(e|hnorm|shared_head)", name):
                del tensors[name]
    random, predictor = np.random.default_rng(0), tmp_path / "skip.safetensors"
    sizes = {"weight": (width, width), "bias": (width,)}
    save_file(
        {
            f"net.layers.{i}.{part}": random.normal(0, 0.2, size).astype("f4")
            for i in (0, 2)
            for part, size in sizes.items()
        },
        predictor,
    )
    call = ("run", "--model", model, "--prompt", "a b " * 20, "--max-tokens", 20, "--ignore-eos")
    skip = (*call, "--skip", predictor, "--nci-threshold", -2, "--skip-to", 4, "--exit-layer")
    reply = saker_json(*skip, 1)
    assert reply["drafted"] > 0
    assert reply["tokens"] == saker_json(*call)["tokens"]
    assert "share indexers" in saker_error(*skip, 2, status=2)


@pytest.mark.parametrize("form", [(), REBUILT])
def test_equal_scores_go_to_the_earliest_positions(form, tmp_path):
    folder = copy_fixture(GLM, tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        for name in [name for name in tensors if "weights_proj" in name]:
            tensors[name]["data"] = bytes(len(tensors[name]["data"]))

    def with_others(first, end):
        tokens = [(id_ + (first <= i < end)) % 101 for i, id_ in enumerate(TOKENS)]
        return last_logits(folder, tokens, *form)

    assert np.array_equal(with_others(BUDGET, len(TOKENS) - 1), with_others(0, 0))
    assert not np.array_equal(with_others(BUDGET - 1, BUDGET), with_others(0, 0))


@pytest.mark.parametrize("form", [(), REBUILT])
@pytest.mark.parametrize("budget", [2, 60, 200])
def test_a_rotating_window_reads_as_its_sinks_and_its_end(budget, form, tmp_path):
    """That holds exactly in a model of one layer."""
    settings = {"num_hidden_layers": 1, "num_nextn_predict_layers": 4, "index_topk": budget}
    folder = edited(GLM, tmp_path, settings | {"indexer_types": None, "mlp_layer_types": None})
    window, sinks = 90, 30
    rotating = last_logits(folder, TOKENS, "--max-context", window, "--sink-tokens", sinks, *form)
    fresh = last_logits(folder, TOKENS[:sinks] + TOKENS[sinks - window :])
    assert np.abs(rotating - fresh).max() < EXACT_TOLERANCE


def test_a_context_that_takes_several_tasks_to_score(tmp_path):
    (tmp_path / "ids.json").write_text(json.dumps(TOKENS * 8))
    call = (FIXTURES / f"{GLM}-mlx", tmp_path / "ids.json", "--exact")
    whole = saker_logits(*call, "--threads", 1, "--chunk", 1200, *REBUILT)
    assert np.array_equal(whole, saker_logits(*call, "--threads", 2, "--chunk", 301, *REBUILT))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (GLM, {"index_topk": BUDGET + 1}),
        (GLM, {"rms_norm_eps": 0.1}),
        (GLM, {"routed_scaling_factor": 2}),
        (DEEPSEEK, {"rope_interleave": False}),
        (DEEPSEEK, {"topk_group": 3}),
        (DEEPSEEK, {"norm_topk_prob": False}),
    ],
)
def test_a_setting_matters_in_the_fixtures(name, settings, tmp_path):
    assert largest_error(name, "--exact", model=edited(name, tmp_path, settings)) > 0.05


@pytest.mark.parametrize("name", [GLM, DEEPSEEK])
def test_the_routers_bias_matters_in_the_fixtures(name, tmp_path):
    folder = copy_fixture(name, tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        bias = tensors["model.layers.1.mlp.gate.e_score_correction_bias"]
        bias["data"] = bytes(len(bias["data"]))
    assert largest_error(name, "--exact", model=folder) > 0.05


@pytest.mark.parametrize(
    "settings",
    [
        {"indexer_types": None, "index_topk_pattern": "FSFS"},
        {"indexer_types": None, "index_topk_pattern": ["full", "shared"] * 2},
        {"indexer_types": None, "index_topk_freq": 2, "index_skip_topk_offset": 1},
        {"mlp_layer_types": None},
        {"first_k_dense_replace": 3},
        {"head_dim": 192, "index_share_for_mtp_iteration": True, "moe_router_dtype": "float32"},
    ],
)
def test_other_words_for_the_same_model(settings, tmp_path):
    assert matches(GLM, edited(GLM, tmp_path, settings))


def test_rotary_halves_are_the_same_model_with_its_rows_reordered(tmp_path):
    folder = copy_fixture(DEEPSEEK, tmp_path)
    with editing_json(folder / "config.json") as config:
        config["rope_interleave"] = False
    rotary = config["qk_rope_head_dim"]
    plain = {"q_b_proj": config["qk_nope_head_dim"], "kv_a_proj_with_mqa": config["kv_lora_rank"]}
    with editing_tensors(folder / WEIGHTS) as tensors:
        for name, tensor in tensors.items():
            if size := plain.get(name.split(".")[-2]):
                order = np.r_[:size, size : size + rotary : 2, size + 1 : size + rotary : 2]
                heads = tensor["shape"][0] // len(order)
                rows = np.frombuffer(tensor["data"], "<u2").reshape(heads, len(order), -1)
                tensor["data"] = rows[:, order].tobytes()
    assert matches(DEEPSEEK, folder)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        (GLM, {"indexer_types": ["shared"] + ["full"] * 3}, 'first of "indexer_types"'),
        (GLM, {"indexer_types": ["full"]}, '"indexer_types" must be a list of 4'),
        (GLM, {"indexer_types": ["full", 1, 2, 3]}, 'entry 1 of "indexer_types"'),
        (GLM, {"indexer_types": ["full"] * 4}, "layers.1.self_attn.indexer.wk.weight is missing"),
        (GLM, {"indexer_types": ["full"] + ["shared"] * 3}, "layers.2.self_attn.indexer"),
        (GLM, {"indexer_types": None, "index_topk_pattern": "FSXS"}, "index_topk_pattern"),
        (GLM, {"index_topk": 0}, "index_topk"),
        (GLM, {"index_head_dim": 4}, "index_head_dim"),
        (GLM, {"indexer_rope_interleave": False}, "indexer_rope_interleave"),
        (GLM, {"mlp_layer_types": ["dense", "wide"] * 2}, "mlp_layer_types"),
        (GLM, {"qk_rope_head_dim": 7}, "qk_rope_head_dim"),
        (GLM, {"kv_lora_rank": 1020}, "kv_lora_rank"),
        (GLM, {"v_head_dim": 21}, "kv_b_proj.weight has the shape"),
        (DEEPSEEK, {"moe_layer_freq": 2}, "moe_layer_freq"),
        (DEEPSEEK, {"q_lora_rank": None}, "q_proj.weight is missing"),
        (DEEPSEEK, {"attention_bias": False}, ".bias has no place"),
        (DEEPSEEK, {"num_hidden_layers": 1}, "layers.2."),
    ],
)
def test_a_wrong_config_is_named(name, settings, words, tmp_path):
    line = saker_error("info", edited(name, tmp_path, settings))
    assert words in line.replace(str(tmp_path), "")
