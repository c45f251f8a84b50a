"""A damaged or unsupported model gets one line that names the file or field, and exit status 1."""

import os
import random
import struct
import subprocess

import pytest
from checkpoints import (
    WEIGHTS,
    copy_fixture,
    editing_json,
    editing_tensors,
    read_safetensors,
    write_safetensors,
)
from support import FIXTURES, SAKER, saker, saker_error

INDEX = "model.safetensors.index.json"
SHARD = "model-00002-of-00003.safetensors"
NORM = "model.norm.weight"
UP = "model.layers.1.mlp.up_proj"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 269060552\n"
HTML_PAGE = b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>\n"


def evaluation(model):
    tokens = FIXTURES / "llama" / "tokens.json"
    return ["eval", "--model", model, "--tokens", tokens, "--logits-out", f"{model}.logits"]


def assert_refused(model, *words):
    # The test's name is part of the path, and must not be what supplies the words.
    line = saker_error(*evaluation(model)).replace(str(model.parent), "")
    assert all(word in line for word in words), line


@pytest.fixture
def plain(tmp_path):
    return copy_fixture("qwen3", tmp_path)


@pytest.fixture
def sharded(tmp_path):
    return copy_fixture("llama", tmp_path)


@pytest.fixture
def mlx(tmp_path):
    return copy_fixture("mlx-4", tmp_path)


@pytest.fixture
def packed(tmp_path):
    saker("pack", "--model", FIXTURES / "mlx-mixed", "--out", tmp_path / "model.saker")
    return tmp_path / "model.saker"


# Files


@pytest.mark.parametrize("name", [SHARD, INDEX, "config.json", "tokenizer.json"])
@pytest.mark.parametrize(
    ("contents", "cause"), [(LFS_POINTER, "Git LFS"), (HTML_PAGE, "HTML")], ids=["lfs", "html"]
)
def test_a_failed_download(sharded, name, contents, cause):
    (sharded / name).write_bytes(contents)
    assert_refused(sharded, name, cause)


@pytest.mark.parametrize("size", [0, 5, 8, 100, 50_000, -1])
def test_cut_off_weights(plain, size):
    (plain / WEIGHTS).write_bytes((plain / WEIGHTS).read_bytes()[:size])
    assert_refused(plain, WEIGHTS, "cut off" if size else "empty")


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        (SHARD, b"PK\3\4 a zip archive", "not a safetensors file"),
        (SHARD, struct.pack("<Q", 2**64 - 1) + b"{}", "not a safetensors file"),
        (SHARD, struct.pack("<Q", 3) + b"{]}", "not valid JSON"),
        (SHARD, struct.pack("<Q", 2) + b"{}", "no tensors"),
        (INDEX, b'{"weight_map": {', "cut off"),
        (INDEX, b'{"weight_map": []}', "weight_map"),
        ("config.json", b"", "cut off"),
        ("config.json", b"[]", "object"),
        ("config.json", b'{"a": "\xff"}', "UTF-8"),
        ("config.json", b'{"a":' + b"[" * 300, "nesting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_contents(sharded, name, contents, cause):
    (sharded / name).write_bytes(contents)
    assert_refused(sharded, name, cause)


def test_bytes_after_the_weights(plain):
    (plain / WEIGHTS).write_bytes((plain / WEIGHTS).read_bytes() + b"again")
    assert_refused(plain, WEIGHTS, "5 stray bytes")


@pytest.mark.parametrize("name", [SHARD, INDEX, "config.json"])
def test_a_missing_file(sharded, name):
    (sharded / name).unlink()
    assert_refused(sharded, name)


@pytest.mark.parametrize(
    ("make", "cause"),
    [(os.mkdir, "folder"), (os.mkfifo, "pipe"), (lambda path: path.symlink_to("gone"), "No such")],
)
def test_weights_that_are_no_file(plain, make, cause):
    (plain / WEIGHTS).unlink()
    make(plain / WEIGHTS)
    assert_refused(plain, WEIGHTS, cause)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("pytorch_model.bin", "PyTorch"), ("model-q4.gguf", "GGUF"), ("notes.txt", "no weights")],
)
def test_a_folder_with_other_weights(plain, name, cause):
    (plain / WEIGHTS).rename(plain / name)
    assert_refused(plain, cause)


def test_single_files_that_are_no_packed_model(plain):
    (plain / "model.gguf").write_bytes(b"GGUF\3\0\0\0" + bytes(16))
    assert_refused(plain / "model.gguf", "model.gguf", "GGUF")
    assert_refused(plain / WEIGHTS, WEIGHTS, "name the folder")
    assert_refused(plain / "config.json", "config.json", "neither")
    assert_refused(plain / "absent", "absent")


@pytest.mark.parametrize("shard", [f"../qwen3/{WEIGHTS}", "{}", "..", "", None, 7])
def test_shards_stay_inside_the_folder(sharded, plain, shard):
    with editing_json(sharded / INDEX) as index:
        index["weight_map"][NORM] = str(plain / WEIGHTS) if shard == "{}" else shard
    assert_refused(sharded, INDEX, "inside the folder")


def test_a_tensor_in_two_shards(sharded):
    with editing_tensors(sharded / SHARD) as tensors:
        tensors[NORM] = {"dtype": "F32", "shape": [72], "data": bytes(288)}
    assert_refused(sharded, NORM, "in both", SHARD)


# Tensors


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dtype": "Q4"}, 'dtype "Q4"'),
        ({"dtype": "F32"}, "need 352 bytes"),
        ({"shape": [2**32, 2**32, 88]}, "too large"),
        ({"shape": [2**60 + 88]}, "too large"),
        ({"shape": [-88]}, "not a size"),
        ({"shape": [88.5]}, "not a size"),
        ({"shape": [1] * 8 + [88]}, "at most 8"),
        ({"shape": None}, "shape"),
        ({"data_offsets": [176, 0]}, "data_offsets"),
        ({"data_offsets": [0]}, "data_offsets"),
        ({"data_offsets": [2**62, 2**62 + 176]}, "past the end"),
        ({"data_offsets": [2, 178]}, "does not start"),
    ],
)
def test_a_wrong_header_entry(plain, change, cause):
    header, data = read_safetensors(plain / WEIGHTS)
    header[NORM] |= change
    write_safetensors(plain / WEIGHTS, header, data)
    assert_refused(plain, WEIGHTS, NORM, cause)


@pytest.mark.parametrize(
    ("fixture", "name"),
    [
        ("qwen3", NORM),
        ("qwen3", "lm_head.weight"),
        ("qwen3", "model.embed_tokens.weight"),
        ("qwen3", "model.layers.1.self_attn.k_norm.weight"),
        ("qwen2", "model.layers.0.self_attn.v_proj.bias"),
        ("llama-bias", f"{UP}.bias"),
        ("mlx-4", f"{UP}.weight"),
        ("mlx-4", f"{UP}.scales"),
        ("mlx-4", f"{UP}.biases"),
    ],
)
def test_a_missing_tensor(fixture, name, tmp_path):
    folder = copy_fixture(fixture, tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        del tensors[name]
    assert_refused(folder, *name.rsplit(".", 1))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (f"{UP}.weight", {"shape": [88, 140]}, "88"),
        (f"{UP}.weight", {"shape": [140 * 88]}, "140"),
        (f"{UP}.weight", {"shape": [0, 88], "data": b""}, "140"),
        (f"{UP}.weight", {"dtype": "F8_E4M3", "data": bytes(140 * 88)}, "F8_E4M3"),
        (NORM, {"dtype": "I16"}, "I16"),
        (NORM, {"shape": [], "data": bytes(2)}, "88"),
    ],
)
def test_a_tensor_of_the_wrong_shape_or_type(plain, name, change, cause):
    with editing_tensors(plain / WEIGHTS) as tensors:
        tensors[name] |= change
    assert_refused(plain, name.removesuffix(".weight"), cause)


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("scales", {"dtype": "BF16"}, "one float type"),
        ("weight", {"dtype": "I32"}, "I32"),
        ("biases", {"shape": [2, 192]}, "do not fit"),
        ("weight", {"shape": [1, 192, 16]}, "matrices"),
    ],
)
def test_a_wrong_mlx_tensor(mlx, part, change, cause):
    with editing_tensors(mlx / WEIGHTS) as tensors:
        tensors[f"{UP}.{part}"] |= change
    assert_refused(mlx, UP, cause)


# Settings


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "mamba"}, "mamba"),
        ({"model_type": None}, "model_type"),
        ({"model_type": 3}, "model_type"),
        ({"hidden_act": "xielu"}, "xielu"),
        ({"rope_parameters": {"rope_type": "longrope", "rope_theta": 1e4}}, "longrope"),
        ({"rope_parameters": None, "rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        ({"rope_parameters": {"rope_type": "linear", "factor": 0}}, "factor"),
        ({"rope_parameters": {"rope_type": "llama3", "rope_theta": 1e4}}, "factor"),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": -1}}, "rope_theta"),
        ({"rope_parameters": "yarn"}, "rope_parameters"),
        ({"use_sliding_window": True, "sliding_window": 0}, "sliding_window"),
        ({"use_sliding_window": True, "layer_types": ["sliding_attention"]}, "2 layers"),
        ({"use_sliding_window": True, "layer_types": ["chunked_attention"] * 2}, "layer_types"),
        ({"hidden_size": None}, "hidden_size"),
        ({"hidden_size": "88"}, "hidden_size"),
        ({"hidden_size": -88}, "hidden_size"),
        ({"hidden_size": 2**40}, "hidden_size"),
        ({"hidden_size": 96}, "96"),
        ({"intermediate_size": 141}, "141"),
        ({"vocab_size": 102}, "102"),
        ({"vocab_size": 10**30}, "vocab_size"),
        ({"head_dim": 0}, "head_dim"),
        ({"head_dim": 41}, "41"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_key_value_heads": 3}, "num_key_value_heads"),
        ({"num_hidden_layers": 3, "layer_types": None}, "model.layers.2"),
        ({"num_hidden_layers": 2**31 - 1}, "num_hidden_layers"),
        ({"rms_norm_eps": float("nan")}, "rms_norm_eps"),
        ({"rms_norm_eps": -1}, "rms_norm_eps"),
        ({"rms_norm_eps": 1e300}, "rms_norm_eps"),
        ({"rms_norm_eps": 1e-300}, "rms_norm_eps"),
        ({"num_hidden_layers": 1, "layer_types": None}, "model.layers.1."),
        ({"model_type": "llama"}, "k_norm"),
        ({"tie_word_embeddings": "no"}, "tie_word_embeddings"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 4}}, "gptq"),
        ({"quantization_config": {"quant_method": "awq", "bits": 4}}, "awq"),
        ({"quantization_config": {"quant_method": "fp8", "fmt": "e4m3"}}, "fp8"),
    ],
)
def test_a_wrong_config(plain, change, cause):
    with editing_json(plain / "config.json") as config:
        config |= change
    assert_refused(plain, cause)


@pytest.mark.parametrize("key", ["attention_bias", "mlp_bias"])
def test_biases_that_the_config_denies(key, tmp_path):
    folder = copy_fixture("llama-bias", tmp_path)
    with editing_json(folder / "config.json") as config:
        config[key] = False
    assert_refused(folder, "model.layers.0.", "_proj.bias")


@pytest.mark.parametrize(
    ("quantization", "cause"),
    [
        ({"mode": "mxfp4", "bits": 4, "group_size": 32}, "mxfp4"),
        ({"bits": 4, "group_size": 64, UP: {"mode": "nvfp4"}}, "nvfp4"),
        ({"bits": 7, "group_size": 64}, "not 7"),
        ({"bits": 4, "group_size": 48}, "not 48"),
        ({"bits": 8, "group_size": 64}, "8 bits in groups of 64"),
        ({"bits": 8, "group_size": 32}, "128"),  # fits the scales, but halves the width
        (None, "quantization"),
    ],
)
def test_wrong_mlx_settings(mlx, quantization, cause):
    with editing_json(mlx / "config.json") as config:
        config["quantization"] = config["quantization_config"] = quantization
    assert_refused(mlx, cause)


# Packed files


@pytest.mark.parametrize("size", [10, 100, 100_000, -1])
def test_a_cut_off_packed_file(packed, size):
    packed.write_bytes(packed.read_bytes()[:size])
    assert_refused(packed, packed.name, "cut off")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\r\n\1\0\0\0", b"\r\n\x09\0\0\0", "newer release"),
        (b'"shape"', b'"shope"', "directory is damaged"),
        (b"hidden_size", b"hidden_sise", "config.json: it is damaged"),
    ],
)
def test_a_damaged_packed_file(packed, old, new, cause):
    packed.write_bytes(packed.read_bytes().replace(old, new, 1))
    assert_refused(packed, packed.name, cause)


def test_packing_into_a_missing_folder(plain):
    out = plain / "absent" / "model.saker"
    assert str(out) in saker_error("pack", "--model", plain, "--out", out)


@pytest.mark.parametrize("name", ["llama", "qwen2", "mlx-mixed"])
def test_no_odd_setting_crashes(name, tmp_path):
    odd = [None, 0, 1, -1, 7, 0.5, 1e-300, 1e300, 65536, 2**31, 2**63, True, "", [], [None], {}]
    generator = random.Random(name)
    for attempt in range(20):
        folder = copy_fixture(name, tmp_path / str(attempt))
        with editing_json(folder / "config.json") as config:
            groups = [config, config, *(v for v in config.values() if isinstance(v, dict))]
            group = generator.choice(groups)
            key = generator.choice(sorted(group))
            group[key] = generator.choice(odd)
        result = subprocess.run(
            [SAKER, *evaluation(folder)], capture_output=True, timeout=60, check=False
        )
        refused = result.returncode == 1 and result.stderr.splitlines()[-1].startswith(b"saker: ")
        assert result.returncode == 0 or refused, (key, group[key], result.stderr)
