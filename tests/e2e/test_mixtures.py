"""Mixtures of experts. tools/make_mixture_fixtures.py stored their oracles' logits."""

import numpy as np
import pytest
from checkpoints import WEIGHTS, copy_fixture, editing_tensors
from gguf_files import from_fixture
from support import LOAD, saker, saker_error
from test_families import edited
from test_parity import EXACT_TOLERANCE, QUANTIZED_BOUNDS, errors, largest_error, logits, matches
from tiny import make_tiny_model

FLOATS, MLX = "qwen3_moe", "qwen3_moe-mlx"
EXPERTS = 19
USUAL_ERROR = QUANTIZED_BOUNDS["rms"]  # for the median, since rounding changes some rows' experts


@pytest.mark.parametrize("name", [FLOATS, MLX])
def test_logits_match(name):
    assert largest_error(name, "--exact") < EXACT_TOLERANCE
    assert np.median(errors(name)) < USUAL_ERROR


@pytest.mark.parametrize("name", [FLOATS, MLX])
def test_batch_threads_and_instruction_set_change_no_bit(name):
    whole = logits(name, "--threads", 1)
    assert np.array_equal(whole, logits(name, "--chunk", 1, "--threads", 1))
    assert np.array_equal(whole, logits(name, "--chunk", 37, "--threads", 3, "--isa", "ref"))


def fuse(tensors, layer):
    prefix = f"model.layers.{layer}.mlp.experts"
    for stack, parts in {"gate_up_proj": ["gate", "up"], "down_proj": ["down"]}.items():
        taken = [
            tensors.pop(f"{prefix}.{e}.{p}_proj.weight") for e in range(EXPERTS) for p in parts
        ]
        rows, columns = taken[0]["shape"]
        tensors[f"{prefix}.{stack}"] = {
            "dtype": taken[0]["dtype"],
            "shape": [EXPERTS, len(parts) * rows, columns],
            "data": b"".join(tensor["data"] for tensor in taken),
        }


def test_fused_experts(tmp_path):
    folder = copy_fixture(FLOATS, tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        fuse(tensors, 2)
    assert matches(FLOATS, folder)
    with editing_tensors(folder / WEIGHTS) as tensors:
        tensors["model.layers.2.mlp.experts.gate_up_proj"]["shape"] = [40, EXPERTS, 40]
    assert "gate_up_proj must hold" in saker_error("info", folder)


def test_from_gguf(tmp_path):
    folder = edited(FLOATS, tmp_path, {"num_hidden_layers": 1, "norm_topk_prob": True})
    with editing_tensors(folder / WEIGHTS) as tensors:
        for later in [name for name in tensors if "layers." in name and "layers.0." not in name]:
            del tensors[later]
    file = from_fixture(folder).write(tmp_path / "model.gguf")
    difference = logits(FLOATS, "--exact", model=file) - logits(FLOATS, "--exact", model=folder)
    assert np.abs(difference).max() < EXACT_TOLERANCE


def test_quantized_experts_are_close_and_stand_alone(tmp_path):
    folder = make_tiny_model(tmp_path / "model", fixture=FLOATS)
    flags, cache = ("--model", folder, "--bits", 8, "--threads", 1), {"SAKER_CACHE": tmp_path}
    saker("pack", *flags, "--out", tmp_path / "model.saker", env=cache)
    saker(*LOAD, *flags, env=cache)
    assert "quantizing" not in saker("pack", *flags, "--out", tmp_path / "copy", env=cache).stderr
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "model.saker").read_bytes()
    (folder / WEIGHTS).unlink()
    assert 1e-4 < np.median(errors(FLOATS, model=tmp_path / "model.saker")) < USUAL_ERROR


@pytest.mark.parametrize("settings", [{"norm_topk_prob": True}, {"num_experts_per_tok": 4}])
def test_a_setting_matters_in_the_fixture(settings, tmp_path):
    assert largest_error(FLOATS, "--exact", model=edited(FLOATS, tmp_path, settings)) > 0.05


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"num_experts_per_tok": 20}, "more than the 19 experts"),
        ({"num_local_experts": 20}, "mlp.gate.weight has the shape"),
        ({"num_local_experts": 1 << 20}, "num_local_experts"),
        ({"moe_intermediate_size": 21}, "experts.0.gate_proj.weight has the shape"),
        ({"decoder_sparse_step": 3}, "layers.0.mlp.gate_proj.weight is missing"),
        ({"mlp_only_layers": "1"}, "mlp_only_layers"),
        ({"hidden_act": "gelu"}, "hidden_act"),
    ],
)
def test_a_wrong_config_is_named(settings, words, tmp_path):
    assert words in saker_error("info", edited(FLOATS, tmp_path, settings))
