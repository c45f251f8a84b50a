"""qwen3_5: its files against transformers and MLX, and conversations whose template drops the
reasoning of earlier replies."""

import json
from itertools import pairwise

import numpy as np
import pytest
from checkpoints import WEIGHTS, copy_fixture, editing_json, editing_tensors, saker_logits
from serving import Server
from support import FIXTURES, saker, saker_error
from tiny import CHARACTERS, make_tiny_model
from tokenizers import Tokenizer

FOLDERS = ["qwen3_5", "qwen3_5-text", "qwen3_5-mlx"]
GGUF = "qwen3_5-gguf"
TOLERANCE = 1e-3


def model_of(name):
    return FIXTURES / name / "model.gguf" if name == GGUF else FIXTURES / name


def logits(name, *flags, model=None):
    return saker_logits(model or model_of(name), FIXTURES / name / "tokens.json", *flags)


def errors(name, *flags, model=None):
    expected = np.fromfile(FIXTURES / name / "logits.f32", "<f4")
    return np.abs(logits(name, *flags, model=model).ravel() - expected)


@pytest.mark.parametrize("name", [*FOLDERS, GGUF])
def test_exact_logits_match(name):
    assert errors(name, "--exact").max() < TOLERANCE


@pytest.mark.parametrize("name", [*FOLDERS, GGUF])
def test_a_packed_file_changes_no_bit(name, tmp_path):
    saker("pack", "--model", model_of(name), "--out", tmp_path / "model.saker")
    packed = logits(name, "--chunk", 7, "--threads", 3, model=tmp_path / "model.saker")
    assert np.array_equal(packed, logits(name))


def test_more_bits_come_closer(tmp_path):
    calibrated = make_tiny_model(tmp_path / "tiny", fixture="qwen3_5")
    four, eight = (errors("qwen3_5", "--bits", bits, model=calibrated).mean() for bits in (4, 8))
    assert eight < 0.1  # the logits' own spread is about 1.2
    assert 2 * eight < four < 0.5


def test_an_interval_stands_for_the_list_of_layers(tmp_path):
    folder = copy_fixture("qwen3_5-text", tmp_path)
    with editing_json(folder / "config.json") as config:
        del config["layer_types"], config["rope_parameters"]["partial_rotary_factor"]
        config["full_attention_interval"] = 2
    assert errors("qwen3_5-text", "--exact", model=folder).max() < TOLERANCE


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"linear_key_head_dim": 24}, '"linear_key_head_dim" must be a multiple of 16'),
        ({"linear_value_head_dim": 512}, "linear_value_head_dim"),
        ({"linear_num_key_heads": 2}, '"linear_num_key_heads" (2) must divide'),
        ({"linear_conv_kernel_dim": 1}, "linear_conv_kernel_dim"),
        ({"linear_conv_kernel_dim": 4}, "conv1d.weight has the shape [240, 1, 3]"),
        ({"layer_types": ["full_attention"] * 3}, "both types"),
        ({"layer_types": ["linear_attention"] * 3}, "both types"),
        ({"layer_types": ["sliding_attention"] * 3}, "layer_types"),
        ({"hidden_act": "gelu_pytorch_tanh"}, "hidden_act"),
        ({"model_type": "qwen3_next"}, "qwen3_next"),
    ],
)
def test_a_wrong_config_is_named(settings, words, tmp_path):
    folder = copy_fixture("qwen3_5-text", tmp_path)
    with editing_json(folder / "config.json") as config:
        config |= settings
    assert words in saker_error("info", folder)


def test_a_missing_tensor_is_named(tmp_path):
    folder = copy_fixture("qwen3_5-text", tmp_path)
    with editing_tensors(folder / WEIGHTS) as tensors:
        del tensors["model.layers.2.linear_attn.A_log"]
    assert "model.layers.2.linear_attn.A_log is missing" in saker_error("info", folder)


def test_a_joined_tensor_must_have_room_for_both_parts(tmp_path):
    raw = model_of(GGUF).read_bytes()
    key = b"qwen35.ssm.inner_size\4\0\0\0"
    place = raw.index(key) + len(key)
    (tmp_path / "model.gguf").write_bytes(raw[:place] + b"\0\0\1\0" + raw[place + 4 :])
    assert "attn_qkv_gate.weight must be a matrix" in saker_error("info", tmp_path / "model.gguf")


# Conversations

MESSAGES = ["A first message, long enough to fill a page of state. " * 2, "And then?", "Why so?"]
REPLY_TOKENS = 60  # more than can be undone without a mark
TAGS = ["<think>", "</think>"]
OPENING_TOKENS = {"on": 2, "off": 6}  # that the template puts after a new reply's header alone


@pytest.fixture(scope="module")
def thinker(data, tmp_path_factory):
    """A tiny model with Qwen's own template. Each character is a token, and so is each tag."""
    template = (data / "chat-templates" / "Qwen3.5-4B.jinja").read_text()
    folder = tmp_path_factory.mktemp("hybrid") / "thinker"
    make_tiny_model(folder, CHARACTERS[:-2] + TAGS, template, fixture="qwen3_5")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens(TAGS)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def chat(model, messages, *flags):
    """Returns each reply's prompt tokens, cached tokens and tokens."""
    flags = ("--json", "--max-tokens", REPLY_TOKENS, "--ignore-eos", "--temp", 1, *flags)
    output = saker("chat", "--model", model, *flags, stdin="\n".join(messages) + "\n").stdout
    replies = map(json.loads, output.splitlines())
    return [(reply["prompt_tokens"], reply["cached_tokens"], reply["tokens"]) for reply in replies]


@pytest.mark.parametrize(("think", "window"), [("on", 0), ("off", 0), ("on", 48)])
def test_chat_computes_only_the_last_reply_and_the_new_message(thinker, think, window, tmp_path):
    flags = ("--think", think, "--max-context", window)
    turns = chat(thinker, MESSAGES, *flags)
    for (prompt, _, _), (_, cached, _) in pairwise(turns):
        assert cached == prompt - OPENING_TOKENS[think]
    resume = ("--resume", tmp_path / "chat.json")
    assert [chat(thinker, [message], *flags, *resume)[0] for message in MESSAGES] == turns


def take_turn(server, messages, text):
    """Returns the prompt tokens, the cached ones, and the reply."""
    messages.append({"role": "user", "content": text})
    body = {"messages": messages, "max_tokens": REPLY_TOKENS, "seed": 1, "logit_bias": {"2": -100}}
    response = server.post("/v1/chat/completions", body).json
    messages.append(response["choices"][0]["message"])
    usage = response["usage"]
    return usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"], messages[-1]


def test_the_server_does_so_too_and_across_restarts(thinker, tmp_path):
    with Server(thinker) as server:
        messages = []
        turns = [take_turn(server, messages, text) for text in MESSAGES]
    for (prompt, _, _), (_, cached, _) in pairwise(turns):
        assert cached == prompt - OPENING_TOKENS["on"]
    messages = []
    for text, turn in zip(MESSAGES, turns, strict=True):
        with Server(thinker, "--state-dir", tmp_path) as server:
            assert take_turn(server, messages, text) == turn


def test_sliding_layers_keep_a_prompt_through_a_long_reply(tmp_path):
    """They use the same marks, to keep pages that would be freed."""
    model = make_tiny_model(tmp_path / "sliding")
    with editing_json(model / "config.json") as config:
        config |= {"model_type": "mistral", "sliding_window": 40, "max_position_embeddings": 1024}
    body = {"messages": [{"role": "user", "content": MESSAGES[0] * 2}], "max_tokens": 450}
    body |= {"seed": 1, "logit_bias": {"2": -100}}
    with Server(model) as server:
        first, again = (server.post("/v1/chat/completions", body).json for _ in range(2))
    assert again["choices"] == first["choices"]
    usage = again["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1
