"""LoRA adapters, against the stored logits of peft and mlx-lm."""

import shutil

import numpy as np
import pytest
from checkpoints import editing_json, editing_tensors, saker_logits
from gguf_files import from_fixture
from support import FIXTURES, saker_error

ADAPTERS = FIXTURES / "adapters"
LLAMA = FIXTURES / "llama"
TOLERANCE = 1e-3
QUERY = "base_model.model.model.layers.0.self_attn.q_proj."


def model_of(name):
    folder = FIXTURES / name.split(".")[0]
    return folder / "model.gguf" if name.endswith("gguf") else folder


def logits(name, *flags, model=None, adapter=None):
    flags = "--adapter", adapter or ADAPTERS / name, "--threads", 1, *flags
    return saker_logits(model or model_of(name), ADAPTERS / name / "tokens.json", *flags).ravel()


def expected(name):
    return np.fromfile(ADAPTERS / name / "logits.f32", "<f4")


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture
def adapter(tmp_path):
    return shutil.copytree(ADAPTERS / "llama", tmp_path / "adapter")


def rename(tensors, old, new):
    for name in [name for name in tensors if old in name]:
        tensors[name.replace(old, new)] = tensors.pop(name)


def refusal(adapter, model=LLAMA):
    return saker_error("info", "--model", model, "--adapter", adapter, "--threads", 1)


@pytest.mark.parametrize("name", sorted(path.name for path in ADAPTERS.iterdir()))
def test_exact_logits_match(name):
    plain = np.fromfile(FIXTURES / name.split(".")[0] / "logits.f32", "<f4")
    assert rms(expected(name) - plain[: expected(name).size]) > 0.1
    assert np.abs(logits(name, "--exact") - expected(name)).max() < TOLERANCE


def test_it_follows_the_rows_that_a_gguf_converter_reorders(tmp_path):
    model = from_fixture("llama").write(tmp_path / "model.gguf")
    assert np.abs(logits("llama", "--exact", model=model) - expected("llama")).max() < TOLERANCE


def test_it_is_not_misled_by_the_scales_and_rotation_of_quantized_weights():
    assert rms(logits("llama", "--bits", 8) - expected("llama")) < 0.06


def test_chunks_threads_and_instruction_sets_change_no_bit():
    others = [["--chunk", 1], ["--chunk", 7, "--threads", 2], ["--isa", "ref"]]
    assert all(np.array_equal(logits("mlx-4", *flags), logits("mlx-4")) for flags in others)


def test_prefixes_and_vision_towers_do_not_matter(adapter):
    with editing_tensors(adapter / "adapter_model.safetensors") as tensors:
        for part in ("lora_A.weight", "lora_B.weight"):
            tensors[QUERY.replace("layers", "vision_tower.layers") + part] = {
                **tensors[QUERY + part]
            }
        rename(tensors, "model.layers", "model.language_model.layers")
    with editing_json(adapter / "adapter_config.json") as config:
        config["alpha_pattern"] = {r"1\.self_attn\.v_proj": 11, r"0\.mlp\.up_proj": 1}
    assert np.array_equal(logits("llama", adapter=adapter), logits("llama"))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("peft_type", "IA3"),
        ("use_dora", True),
        ("bias", "all"),
        ("lora_bias", True),
        ("modules_to_save", ["lm_head"]),
        ("init_lora_weights", "pissa"),
        ("layer_replication", [[0, 2], [1, 2]]),
        ("alora_invocation_tokens", [5]),
        ("an_option_of_the_future", {"x": 1}),
        ("fine_tune_type", "dora"),
        ("r", 4),
        ("lora_alpha", "5"),
        ("alpha_pattern", {"(": 1}),
    ],
)
def test_other_options_are_refused_by_name(adapter, key, value):
    with editing_json(adapter / "adapter_config.json") as config:
        config[key] = value
    message = refusal(adapter)
    assert "adapter_config.json" in message
    assert f'"{key}"' in message


def spoil(tensor):
    tensor["data"] = b"\xc0\x7f" + tensor["data"][2:]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda t: t.pop(QUERY + "lora_A.weight"), "q_proj.lora_A.weight is missing"),
        (lambda t: t.pop(QUERY + "lora_B.weight"), "q_proj.lora_B.weight is missing"),
        (lambda t: rename(t, "lm_head.lora_A.weight", "e.lora_embedding_A"), "lora_embedding_A is"),
        (lambda t: rename(t, "mlp.gate", "mlp.experts.0.gate"), "experts.0.gate_proj is not"),
        (lambda t: rename(t, "gate_proj", "experts.base_layer"), "experts.base_layer is not"),
        (lambda t: rename(t, "1.mlp", "2.mlp"), "this one has no model.layers.2.mlp"),
        (lambda t: t[QUERY + "lora_B.weight"]["shape"].reverse(), "differ in rank"),
        (lambda t: spoil(t[QUERY + "lora_B.weight"]), "not finite"),
    ],
)
def test_wrong_tensors_are_refused(adapter, edit, words):
    with editing_tensors(adapter / "adapter_model.safetensors") as tensors:
        edit(tensors)
    assert words in refusal(adapter)


def test_wrong_folders_are_refused(adapter, tmp_path):
    assert "is for another model: its lm_head has 72 inputs" in refusal(adapter, FIXTURES / "qwen3")
    assert "adapter_config.json: cannot open" in refusal(LLAMA)
    assert "is the folder that holds" in refusal(adapter / "adapter_config.json")
    pack = "pack", "--model", LLAMA, "--out", tmp_path / "x.saker", "--adapter", adapter
    assert "cannot hold an --adapter" in saker_error(*pack, status=2)
    (adapter / "adapter_model.safetensors").rename(adapter / "adapter_model.bin")
    assert "convert them to safetensors" in refusal(adapter)
