"""FP8 checkpoints. test_latent.py compares the fixture's logits with its oracle's."""

import struct

import numpy as np
import pytest
from checkpoints import WEIGHTS, copy_fixture, editing_json, editing_tensors
from support import FIXTURES, saker, saker_error, saker_json
from test_families import edited
from test_parity import logits
from tiny import make_tiny_model

NAME = "glm_moe_dsa-fp8"
MODULE = "model.layers.0.mlp.up_proj"
SCALES = f"{MODULE}.weight_scale_inv"


def test_it_runs_at_eight_bits_unless_told_otherwise():
    def bits(*flags):
        return saker_json("info", FIXTURES / NAME, *flags)["bits_per_weight"]

    assert np.array_equal(logits(NAME), logits(NAME, "--bits", 8))
    assert bits("--bits", 4) < bits() < 20 < bits("--exact")


def test_a_mixture_is_quantized_without_calibration(tmp_path):
    model = make_tiny_model(tmp_path / NAME, fixture=NAME)
    assert "cannot run in FP8" in saker("run", "--model", model, "--prompt", "a").stderr


def e4m3_values():
    """Of the 127 codes that are neither negative nor NaN, by the format's definition."""
    exponent, mantissa = np.divmod(np.arange(127), 8)
    return np.where(exponent, (1 + mantissa / 8) * 2.0 ** (exponent - 7), mantissa / 8 * 2.0**-6)


def round_to_fp8(tensor, block):
    """Returns the codes, the scales as BF16, and the weights that those stand for."""
    weights = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
    rows, columns = np.indices(tensor["shape"]).reshape(2, -1) // np.c_[block]
    exponents = np.indices((rows[-1] + 1, columns[-1] + 1)).sum(axis=0) % 3 * 4 - 10
    scales, values = 2.0 ** exponents[rows, columns], e4m3_values()
    codes = np.searchsorted(values, np.abs(weights) / scales).clip(max=126)
    rounded = np.copysign(values[codes] * scales, weights).astype("<f4")
    return (
        {"dtype": "F8_E4M3", "data": (codes + 128 * (weights < 0)).astype("u1").tobytes()},
        {
            "dtype": "BF16",
            "shape": exponents.shape,
            "data": ((exponents + 127) << 7).astype("<u2").tobytes(),
        },
        {"dtype": "F32", "data": rounded.tobytes()},
    )


def test_a_dense_model_with_other_blocks_is_its_twin_of_floats(tmp_path):
    """The two are calibrated alike, too."""
    fp8, twin = (make_tiny_model(tmp_path / name, fixture="mistral") for name in ("fp8", "twin"))
    block = [20, 28]
    with editing_json(fp8 / "config.json") as config:
        config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": block}
    with editing_tensors(fp8 / WEIGHTS) as tensors, editing_tensors(twin / WEIGHTS) as floats:
        for name in [name for name in tensors if name.endswith("_proj.weight")]:
            codes, tensors[f"{name}_scale_inv"], rounded = round_to_fp8(tensors[name], block)
            tensors[name] |= codes
            floats[name] |= rounded
    for flags in [("--exact",), ("--bits", 4)]:
        ours, theirs = (logits("mistral", *flags, "--threads", 1, model=m) for m in (fp8, twin))
        assert np.array_equal(ours, theirs)


def set_bytes(tensor, data):
    tensor["data"] = data + tensor["data"][len(data) :]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda t: t.pop(SCALES), ".weight_scale_inv is missing"),
        (lambda t: t[SCALES].update(shape=[1, 4]), "do not fit the config's blocks of 128 x 128"),
        (lambda t: t[SCALES].update(shape=[4]), "must be matrices"),
        (lambda t: t[SCALES].update(dtype="F8_E8M0", data=bytes(4)), "not F8_E8M0"),
        (lambda t: set_bytes(t[SCALES], struct.pack("<f", np.inf)), "not finite"),
        (lambda t: set_bytes(t[f"{MODULE}.weight"], b"\xff"), "not finite"),
        (lambda t: t[f"{MODULE}.weight"].update(dtype="F8_E5M2"), "unsupported type F8_E5M2"),
        (lambda t: t[f"{MODULE}.weight"].update(dtype="F16", data=bytes(35360)), "has no place"),
    ],
)
def test_a_damaged_module_is_named(damage, words, tmp_path):
    folder = copy_fixture(NAME, tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        damage(tensors)
    line = saker_error("eval", "--model", folder, "--tokens", folder / "tokens.json")
    assert MODULE in line
    assert words in line


@pytest.mark.parametrize("block", [None, [128], [0, 128], [128, "128"]])
def test_scales_must_be_for_blocks(block, tmp_path):
    settings = {"quantization_config": {"quant_method": "fp8", "weight_block_size": block}}
    assert "weight_block_size" in saker_error("info", edited(NAME, tmp_path, settings))
