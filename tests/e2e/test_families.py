"""The families with sliding layers. tools/make_family_fixtures.py stored their oracles' logits."""

import json

import numpy as np
import pytest
from checkpoints import WEIGHTS, copy_fixture, editing_json, editing_tensors, saker_logits
from gguf_files import from_fixture
from support import FIXTURES, saker, saker_error
from test_parity import EXACT_TOLERANCE, QUANTIZED_BOUNDS, errors, largest_error, logits, matches

NAMES = ["gemma3", "gemma3-vision", "gemma3-mlx", "mistral", "qwen3-sliding", "tiny-agent"]


def edited(name, parent, settings):
    folder = copy_fixture(name, parent)
    with editing_json(folder / "config.json") as config:
        config.get("text_config", config).update(settings)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_logits_match(name):
    assert largest_error(name, "--exact") < EXACT_TOLERANCE
    assert np.sqrt(np.mean(errors(name) ** 2)) < QUANTIZED_BOUNDS["rms"]


@pytest.mark.parametrize("name", NAMES)
def test_a_packed_file_stands_alone_and_changes_no_bit(name, tmp_path):
    folder = copy_fixture(name, tmp_path)
    saker("pack", "--model", folder, "--out", tmp_path / "model.saker")
    (folder / WEIGHTS).unlink()
    packed = logits(name, "--chunk", 7, "--threads", 3, model=tmp_path / "model.saker")
    assert np.array_equal(packed, logits(name))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gemma3", {"sliding_window": 38}),
        ("gemma3", {"final_logit_softcapping": None}),
        ("gemma3", {"hidden_activation": "silu"}),
        ("gemma3", {"layer_types": None}),
        ("gemma3-vision", {"query_pre_attn_scalar": 32}),
        ("gemma3-vision", {"rope_local_base_freq": 3000}),
        ("gemma3-vision", {"rope_scaling": None}),
        ("mistral", {"sliding_window": 20}),
        ("qwen3-sliding", {"use_sliding_window": False}),
        ("tiny-agent", {"swa_window": 20}),
        ("tiny-agent", {"engram_orders": [4, 2]}),
        ("tiny-agent", {"logit_softcap": 15}),
    ],
)
def test_a_setting_matters_in_the_fixtures(name, settings, tmp_path):
    assert largest_error(name, "--exact", model=edited(name, tmp_path, settings)) > 0.05


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gemma3", {"layer_types": None, "sliding_window_pattern": 3}),
        ("gemma3", {"hidden_activation": None, "tie_word_embeddings": None}),
        ("qwen3-sliding", {"layer_types": None}),
        ("mlx-2", {"model_type": "mistral"}),  # which mlx-lm runs as llama
        ("llama", {"model_type": "mistral", "sliding_window": None}),
        ("tiny-agent", {"model_type": "tiny_agent"}),
    ],
)
def test_other_words_for_the_same_model(name, settings, tmp_path):
    assert matches(name, edited(name, tmp_path, settings))


def test_both_names_of_a_multimodal_text_model(tmp_path):
    folder = copy_fixture("gemma3-vision", tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        assert "language_model.model.norm.weight" in tensors
        for name in list(tensors):
            other = name.replace("language_model.model.", "model.language_model.")
            tensors[other] = tensors.pop(name)
    assert matches("gemma3-vision", folder)


def test_gemma3_from_gguf(tmp_path):
    assert matches("gemma3", from_fixture("gemma3").write(tmp_path / "model.gguf"))


@pytest.mark.parametrize(("layers", "scalar", "period"), [(7, 24, 6), (62, 56 // 4, 6), (4, 24, 1)])
def test_what_published_gemma3_files_leave_unsaid(layers, scalar, period, tmp_path):
    """The pattern of the layers, the sliding ones' rope, and the 27B model's scale of scores."""
    types = (["sliding_attention"] * (period - 1) + ["full_attention"]) * layers
    settings = {"num_hidden_layers": layers, "layer_types": types[:layers]}
    folder = edited("gemma3", tmp_path, settings | {"query_pre_attn_scalar": scalar})
    with editing_json(folder / "config.json") as config:
        config["rope_parameters"]["sliding_attention"]["rope_theta"] = 10000.0
    with editing_tensors(folder / WEIGHTS) as tensors:
        for name in [name for name in tensors if ".layers.0." in name]:
            tensors |= {name.replace(".0.", f".{i}."): {**tensors[name]} for i in range(4, layers)}
    model = from_fixture(folder)
    unsaid = ["attention.sliding_window_pattern", "rope.freq_base_swa"]
    for key in unsaid + ["attention.sliding_window"] * (period == 1):
        del model.metadata[f"gemma3.{key}"]
    found = logits("gemma3", "--exact", model=model.write(tmp_path / "model.gguf"))
    assert np.abs(found - logits("gemma3", "--exact", model=folder)).max() < EXACT_TOLERANCE


@pytest.mark.parametrize(
    ("name", "settings", "window"),
    [
        *[("mistral", {"num_hidden_layers": 1}, window) for window in (15, 23, 70)],
        ("tiny-agent", {"n_layers": 1, "engram_layers": []}, 21),
    ],
)
def test_a_rotating_window_reads_as_its_sinks_and_its_end(name, settings, window, tmp_path):
    """That holds exactly in a model of one layer, which here reaches all, some or no sinks."""
    folder, sinks = edited(name, tmp_path, settings), 4
    with editing_tensors(folder / WEIGHTS) as tensors:
        for later in [tensor for tensor in tensors if any(f".{i}." in tensor for i in range(1, 5))]:
            del tensors[later]
    tokens = json.loads((FIXTURES / name / "tokens.json").read_text())
    (tmp_path / "seen.json").write_text(json.dumps(tokens[:sinks] + tokens[sinks - window :]))
    rotating = logits(
        name, "--exact", "--max-context", window, "--sink-tokens", sinks, model=folder
    )
    fresh = saker_logits(folder, tmp_path / "seen.json", "--exact")
    assert np.abs(rotating[-1] - fresh[-1]).max() < EXACT_TOLERANCE


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"attn_logit_softcapping": 50}, "attn_logit_softcapping"),
        ("gemma3", {"final_logit_softcapping": 1e9}, "final_logit_softcapping"),
        ("gemma3", {"query_pre_attn_scalar": 0}, "query_pre_attn_scalar"),
        ("gemma3", {"hidden_activation": "gelu"}, '"hidden_activation" "gelu"'),
        ("gemma3", {"layer_types": ["linear_attention"] * 4}, "layer_types"),
        ("gemma3", {"layer_types": None, "sliding_window_pattern": 0}, "sliding_window_pattern"),
        ("gemma3", {"rope_parameters": {"sliding_attention": 1}}, "sliding_attention"),
        ("gemma3", {"model_type": "gemma3n_text"}, "gemma3n_text"),
        ("mistral", {"sliding_window": -1}, "sliding_window"),
        ("tiny-agent", {"kv_group": 0}, "kv_group"),
        ("tiny-agent", {"kv_group": 2}, "blocks.2.attn.w_kv_global.weight is missing"),
        ("tiny-agent", {"n_kv_heads": 3}, '"n_kv_heads" (3) must divide "n_heads"'),
        ("tiny-agent", {"ffn_mult": 1e300}, "ffn_mult"),
        ("tiny-agent", {"engram_layers": [1]}, "blocks.4.engram"),
        ("tiny-agent", {"engram_layers": [1, 5]}, "engram_layers"),
        ("tiny-agent", {"engram_layers": 1}, "engram_layers"),
        ("tiny-agent", {"engram_orders": []}, "engram_orders"),
        ("tiny-agent", {"engram_orders": [2, 9]}, "engram_orders"),
        ("tiny-agent", {"engram_orders": [2] * 9}, "engram_orders"),
        ("tiny-agent", {"engram_rows_per_head": 53}, "engram.table.weight has the shape"),
        ("tiny-agent", {"engram_rows_per_head": 2**26, "engram_heads": 17}, "more than"),
    ],
)
def test_a_wrong_config_is_named(name, settings, words, tmp_path):
    line = saker_error("info", edited(name, tmp_path, settings))
    assert words in line.replace(str(tmp_path), "")
