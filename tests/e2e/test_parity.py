"""Logits against those that transformers and MLX gave; tools/make_fixtures.py stored them."""

import numpy as np
import pytest
from checkpoints import (
    WEIGHTS,
    copy_fixture,
    editing_json,
    editing_tensors,
    read_safetensors,
    saker_logits,
    write_safetensors,
)
from support import FIXTURES, saker

FLOAT = ["llama", "llama-bias", "qwen2", "qwen3"]
MLX = [f"mlx-{width}" for width in (2, 3, 4, 5, 6, 8, "mixed")]
EXACT_TOLERANCE = 1e-3

# Without --exact the cache is 16-bit and quantized matrices take 8-bit activations. MLX's
# logits move by up to 0.044 (root mean square) when its activations are rounded so.
FLOAT_BOUNDS = {"largest": 0.02, "rms": 0.002}
QUANTIZED_BOUNDS = {"largest": 0.5, "rms": 0.06}


def logits(name, *flags, model=None):
    return saker_logits(model or FIXTURES / name, FIXTURES / name / "tokens.json", *flags)


def errors(name, *flags, model=None):
    expected = np.fromfile(FIXTURES / name / "logits.f32", "<f4")
    return np.abs(logits(name, *flags, model=model).ravel() - expected)


def largest_error(name, *flags, model=None):
    return errors(name, *flags, model=model).max()


def matches(name, model):
    return largest_error(name, "--exact", model=model) < EXACT_TOLERANCE


@pytest.mark.parametrize("isa", [[], ["--isa", "ref"]], ids=["best", "ref"])
@pytest.mark.parametrize("name", FLOAT + MLX)
def test_exact_logits_match(name, isa):
    assert largest_error(name, "--exact", *isa) < EXACT_TOLERANCE


@pytest.mark.parametrize("name", FLOAT + MLX)
def test_default_logits_are_close(name):
    bounds = FLOAT_BOUNDS if name in FLOAT else QUANTIZED_BOUNDS
    found = errors(name)
    assert found.max() < bounds["largest"]
    assert np.sqrt(np.mean(found**2)) < bounds["rms"]


@pytest.mark.parametrize("mode", [[], ["--exact"]], ids=["default", "exact"])
@pytest.mark.parametrize("name", [*FLOAT, "mlx-mixed"])
def test_chunks_and_threads_change_no_bit(name, mode):
    first, *others = (
        logits(name, *mode, "--chunk", chunk, "--threads", threads).tobytes()
        for chunk, threads in [(150, 1), (1, 2), (37, 3)]
    )
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    ("name", "flags"),
    [("llama", []), ("llama-bias", []), ("mlx-mixed", []), ("qwen2", ["--bits", 4])],
)
def test_a_packed_file_stands_alone_and_changes_no_bit(name, flags, tmp_path):
    folder = copy_fixture(name, tmp_path)
    files = [tmp_path / "first.saker", tmp_path / "second.saker"]
    for threads, file in enumerate(files, 1):
        cache = {"SAKER_CACHE": file.with_suffix("")}
        saker("pack", "--model", folder, "--out", file, "--threads", threads, *flags, env=cache)
    assert files[0].read_bytes() == files[1].read_bytes()
    expected = logits(name, *flags, model=folder)
    folder.rename(tmp_path / "elsewhere")
    assert np.array_equal(logits(name, model=files[0]), expected)


@pytest.mark.parametrize("name", ["llama", "llama-bias", "qwen2"])
def test_rope_scaling_matters_in_the_fixtures(name, tmp_path):
    folder = copy_fixture(name, tmp_path)
    with editing_json(folder / "config.json") as config:
        (config.get("rope_parameters") or config["rope_scaling"])["factor"] = 1.0
    assert largest_error(name, "--exact", model=folder) > 0.5


@pytest.mark.parametrize("name", ["llama", "qwen2"])
def test_old_rope_keys(name, tmp_path):
    folder = copy_fixture(name, tmp_path)
    with editing_json(folder / "config.json") as config:
        config["rope_scaling"] = config.pop("rope_parameters")
        config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    assert matches(name, folder)


@pytest.mark.parametrize("name", ["qwen3", "mlx-3"])
def test_settings_under_text_config(name, tmp_path):
    folder = copy_fixture(name, tmp_path)
    with editing_json(folder / "config.json") as config:
        inner = [key for key in config if not key.startswith(("model_type", "quantization"))]
        config["text_config"] = {key: config.pop(key) for key in inner}
    assert matches(name, folder)


def test_tensors_that_no_layer_uses_are_ignored(tmp_path):
    folder = copy_fixture("qwen3", tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        tensors["model.position_ids"] = {"dtype": "I64", "shape": [2], "data": bytes(16)}
    assert matches("qwen3", folder)


@pytest.mark.parametrize("name", ["llama-bias", "qwen2", "mlx-mixed"])
def test_unaligned_tensors(name, tmp_path):
    path = copy_fixture(name, tmp_path) / WEIGHTS
    write_safetensors(path, *read_safetensors(path), misalignment=1)
    assert matches(name, path.parent)


def test_the_links_of_a_hub_cache_are_followed(tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    blobs = copy_fixture("llama", tmp_path).rename(tmp_path / "blobs")
    for number, file in enumerate(list(blobs.iterdir())):
        (snapshot / file.name).symlink_to(f"../../blobs/{number}")
        file.rename(blobs / str(number))
    assert matches("llama", snapshot)


def test_changed_weights_are_not_served_from_the_cache(tmp_path):
    folder = copy_fixture("mlx-4", tmp_path)
    assert matches("mlx-4", folder)
    header, _ = read_safetensors(folder / WEIGHTS)
    raw = (folder / WEIGHTS).read_bytes()
    start, end = header["model.embed_tokens.weight"]["data_offsets"]
    with (folder / WEIGHTS).open("r+b") as file:
        file.seek(8 + int.from_bytes(raw[:8], "little") + start)
        file.write(bytes(end - start))
    assert not matches("mlx-4", folder)


def test_a_real_model(small_model):
    sample = FIXTURES / "smollm2-135m-sample"
    actual = saker_logits(small_model, sample / "tokens.json", "--exact")
    ids = np.fromfile(sample / "ids.i32", "<i4").reshape(len(actual), -1)
    expected = np.fromfile(sample / "logits.f32", "<f4").reshape(ids.shape)
    assert np.abs(np.take_along_axis(actual, ids, axis=1) - expected).max() < EXACT_TOLERANCE


@pytest.mark.parametrize("name", FLOAT)
def test_an_eight_bit_cache_stays_close(name):
    rms = np.sqrt(np.mean(errors(name, "--kv-bits", 8) ** 2))
    assert np.sqrt(np.mean(errors(name) ** 2)) < rms < QUANTIZED_BOUNDS["rms"]


@pytest.mark.parametrize(
    "settings",
    [
        {"layer_types": ["full_attention"] * 2, "max_window_layers": 0},
        {"layer_types": None, "max_window_layers": 2},
        {"layer_types": None, "max_window_layers": 0, "sliding_window": None},
    ],
)
def test_a_sliding_window_that_no_layer_uses(settings, tmp_path):
    folder = copy_fixture("qwen2", tmp_path)
    with editing_json(folder / "config.json") as config:
        config |= {"use_sliding_window": True, "sliding_window": 16} | settings
    assert matches("qwen2", folder)


def test_stored_rope_frequencies_are_passed_over(tmp_path):
    folder = copy_fixture("qwen2", tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        table = {"dtype": "F32", "shape": [12], "data": bytes(48)}
        tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = table
    assert matches("qwen2", folder)
