"""The GPU back end against the CPU. All but the first tests need SAKER_TEST_GPU=1 and a device."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from checkpoints import saker_logits
from decisions import CASES, RECORDED, decide, largest_error, make_model
from support import BUILD, FIXTURES, LOAD, saker, saker_error, saker_json
from test_streaming import least, widen_experts
from tiny import CHARACTERS, make_tiny_model

GPU = "--device", "gpu"
PROGRAMS = BUILD / "tests" / "gpu"
ADAPTERS = FIXTURES / "adapters"
DENSE = ["llama", "qwen2", "qwen3", "mistral", "gemma3", "qwen3_5", "tiny-agent"]
MIXTURES = ["qwen3_moe", "qwen3_5_moe", "deepseek_v3", "glm_moe_dsa"]
QUANTIZED = ["mlx-mixed", "gguf-mixed", "qwen3_5-gguf", "deepseek_v3-mlx"]

TOKENS = 80  # past a page, a sliding layer's reach and an indexer's budget

# Of logits whose root mean square is 1.1 to 1.4. Without --exact a device rounds activations, which
# now and then gives a row other experts, and so other logits.
EXACT_TOLERANCE = 1e-3
ROUNDED_TOLERANCE = 0.25
QUANTIZED_TOLERANCE = 0.5  # the CPU's own, since CUDA too rounds such matrices' inputs to 8 bits
ROUNDED_SHARE = 0.9

needs_device = pytest.mark.skipif(not os.environ.get("SAKER_TEST_GPU"), reason="see make test-gpu")


@pytest.fixture(autouse=True)
def _software_vulkan(monkeypatch):
    """See tests/gpu/software_vulkan.c."""
    module = PROGRAMS / "libsoftware_vulkan.so"
    if module.exists():
        monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} {module}")


def keep_f32(monkeypatch):
    """A device's products of matrices would otherwise round even f32, to 16 or 19 bits."""
    for feature in "F16", "COOPMAT", "COOPMAT2":
        monkeypatch.setenv(f"GGML_VK_DISABLE_{feature}", "1")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")


@pytest.fixture
def exact(monkeypatch):
    keep_f32(monkeypatch)
    return "--exact"


def path_of(name):
    file = FIXTURES / name / "model.gguf"
    return file if file.exists() else FIXTURES / name


def row_errors(name, *flags, model=None, only_gpu=()):
    """The largest of each row, against the CPU's exact logits for the same weights."""
    tokens = json.loads((FIXTURES / name / "tokens.json").read_text())[:TOKENS]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "tokens.json"
        file.write_text(json.dumps(tokens))
        call = model or path_of(name), file, *flags
        expected = saker_logits(*call, "--exact")
        errors = np.abs(saker_logits(*call, *GPU, *only_gpu) - expected).max(axis=1)
    print(
        f"largest {errors.max():.2g}, {ROUNDED_SHARE:.0%} {np.quantile(errors, ROUNDED_SHARE):.2g}"
    )
    return errors


def is_close(name, errors, quantized=False):
    tolerance = QUANTIZED_TOLERANCE if quantized else ROUNDED_TOLERANCE
    has_experts = name.startswith(tuple(MIXTURES))
    return np.quantile(errors, ROUNDED_SHARE if has_experts else 1) < tolerance


def run_program(name, *arguments):
    call = [PROGRAMS / name, *map(str, arguments)]
    result = subprocess.run(call, capture_output=True, text=True, check=False)
    print(result.stdout, result.stderr)
    assert result.returncode == 0


def test_without_a_device_the_error_says_why():
    hidden = {"GGML_VK_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": ""}
    has_ggml = "backend/ggml/" in (BUILD / "compile_commands.json").read_text()
    if os.uname().sysname == "Darwin" and has_ggml:
        pytest.skip("Metal's device cannot be hidden")
    line = saker_error(*LOAD, "--model", FIXTURES / "llama", *GPU, env=hidden)
    assert ("no usable GPU" if has_ggml else "install ggml") in line


def test_wrong_calls():
    call = *LOAD, "--model", FIXTURES / "deepseek_v3"
    assert "--device" in saker_error(*call, "--device", "tpu", status=2)
    assert "absorbed form" in saker_error(*call, *GPU, "--mla", "rebuilt")


@needs_device
def test_weights_are_converted_faithfully():
    run_program("test_conversion")


@needs_device
@pytest.mark.parametrize("name", DENSE + MIXTURES)
def test_exact_logits_match(name, exact):
    assert row_errors(name, only_gpu=[exact]).max() < EXACT_TOLERANCE


@needs_device
@pytest.mark.parametrize("name", DENSE + MIXTURES + QUANTIZED)
def test_default_logits_are_close(name):
    assert is_close(name, row_errors(name), quantized=name in QUANTIZED)


@needs_device
@pytest.mark.parametrize("name", ["qwen2", "qwen3_moe"])
def test_our_own_quantization(name, monkeypatch):
    assert is_close(name, row_errors(name, "--bits", 4), quantized=True)
    keep_f32(monkeypatch)
    assert row_errors(name, "--bits", 4, only_gpu=["--exact"]).max() < EXACT_TOLERANCE


@needs_device
@pytest.mark.parametrize("name", ["qwen2", "deepseek_v3"])
def test_an_8_bit_cache(name):
    assert is_close(name, row_errors(name, only_gpu=["--kv-bits", 8]))


@needs_device
def test_rounding_to_q8_0_is_noted():
    for name, noted in ("mlx-4", False), ("gguf-mixed", False), ("mlx-6", True):
        assert ("rounded to Q8_0" in saker(*LOAD, "--model", path_of(name), *GPU).stderr) == noted


@needs_device
def test_info_names_the_device_and_foretells_no_speed():
    info = saker_json("info", FIXTURES / "llama", *GPU)
    assert info["backend"] == "gpu"
    assert "speed" not in info
    assert info["isa"] != saker_json("info", FIXTURES / "llama")["isa"]


STEPS = {
    "llama": [f"adapter={ADAPTERS / 'llama'}"],
    "gemma3": [],
    "tiny-agent": [],
    "qwen3_5": ["mtp", f"predictor={FIXTURES / 'skip' / 'qwen3_5.safetensors'}"],
    "glm_moe_dsa": ["mtp"],
}


@needs_device
@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("name", STEPS)
def test_exact_steps_match(name):
    run_program("test_steps", path_of(name), EXACT_TOLERANCE, "exact", *STEPS[name])


@needs_device
def test_steps_in_fused_kernels_are_close():
    run_program("test_steps", path_of("qwen3_5"), ROUNDED_TOLERANCE)


@needs_device
@pytest.mark.skipif(os.uname().sysname == "Darwin", reason="its linker cannot reroute calls")
@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("name", ["qwen3_5_moe", "deepseek_v3"])
def test_a_failed_allocation_changes_nothing(name):
    adapters = [ADAPTERS / name] if (ADAPTERS / name).exists() else []
    run_program("test_device_memory", path_of(name), *adapters)


@needs_device
def test_streamed_experts_run_on_the_cpu(exact, tmp_path):
    name = "glm_moe_dsa"  # whose indexers' choices must outlast a graph
    model = widen_experts(make_tiny_model(tmp_path / "model", fixture=name), 150)
    flags = exact, "--threads", 1, "--memory", least(model, exact, *GPU)
    assert "stream from disk" in saker(*LOAD, "--model", model, *GPU, *flags).stderr
    assert row_errors(name, model=model, only_gpu=flags).max() < EXACT_TOLERANCE


@needs_device
def test_decisions_are_those_of_brute_force(exact, tmp_path):
    model = make_model(tmp_path / "model", "qwen3_5-text")
    result = decide(model, CASES["hybrid"], exact, "--valid-mass", *GPU)
    assert largest_error(result, json.loads(RECORDED.read_text())["hybrid"]) < 1e-4


@needs_device
def test_drafts_change_no_reply(exact, tmp_path):
    model = make_tiny_model(tmp_path / "model")
    call = "run", "--model", model, "--raw", "--prompt", "".join(CHARACTERS[33:50]), exact
    call += "--max-tokens", 10, "--ignore-eos"
    reply = saker_json(*call, *GPU, "--draft-model", model)
    assert reply["accepted"] > 0
    assert reply["tokens"] == saker_json(*call)["tokens"]


@needs_device
@pytest.mark.parametrize("flags", [[], ["--bits", 4]], ids=["stored", "4-bit"])
def test_a_real_model_answers(small_model, flags):
    call = "run", "--model", small_model, "--raw", "--prompt", "Paris is the capital of"
    assert saker(*call, "--max-tokens", 2, *flags, *GPU).stdout.startswith(" France")
