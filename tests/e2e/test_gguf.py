"""GGUF files: their weights, their tokenizers, and what is wrong with damaged ones."""

import json
import random
import struct
import subprocess

import gguf
import numpy as np
import pytest
from checkpoints import saker_logits
from gguf_files import MIXED, Model, Type, byte_level_metadata, from_fixture, read_mixed
from mixed_text import mixed_strings
from support import SAKER, SMALL_MODEL, saker, saker_error, saker_json
from test_bad_models import assert_refused, evaluation
from test_parity import EXACT_TOLERANCE, FLOAT, QUANTIZED_BOUNDS, errors, logits, matches
from test_tokenizer import Pair, load, texts_for

NAME = MIXED.parent.name
TOKENS = MIXED.with_name("tokens.json")
UP = "blk.1.ffn_up.weight"

# Where a block of each quantized type keeps its 16-bit scale and bias.
HALVES = {
    "Q4_0": [0],
    "Q4_1": [0, 1],
    "Q5_0": [0],
    "Q5_1": [0, 1],
    "Q8_0": [0],
    "Q2_K": [-2, -1],
    "Q3_K": [-1],
    "Q4_K": [0, 1],
    "Q5_K": [0, 1],
    "Q6_K": [-1],
    "IQ4_NL": [0],
    "IQ4_XS": [0],
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.gguf"


# Weights


def test_the_fixture_has_every_type():
    found = {kind.name for _, kind in read_mixed().tensors.values()}
    assert found == {*HALVES, "F32", "F16", "BF16"}


@pytest.mark.parametrize("isa", [[], ["--isa", "ref"]], ids=["best", "ref"])
def test_every_type_matches_transformers(isa):
    assert errors(NAME, "--exact", *isa, model=MIXED).max() < EXACT_TOLERANCE
    found = errors(NAME, *isa, model=MIXED)
    assert found.max() < QUANTIZED_BOUNDS["largest"]
    assert np.sqrt(np.mean(found**2)) < QUANTIZED_BOUNDS["rms"]


def random_blocks(rng, kind, rows, columns):
    """Any bits at all, under scales that give weights of a usual size."""
    block_columns, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(256, size=(rows * columns // block_columns, size), dtype=np.uint8)
    places = HALVES[kind.name]
    blocks.view("<f2")[:, places] = scales = rng.uniform(-1, 1, (len(blocks), len(places)))
    blocks.view("<f2")[:, places] = scales / gguf.dequantize(blocks, kind).std() / columns**0.5
    return blocks.reshape(rows, -1)


@pytest.mark.parametrize("kind", HALVES)
def test_any_block_keeps_the_values_that_gguf_gives_it(kind, tmp_path):
    rng, quantized, floats = np.random.default_rng(1), read_mixed(), read_mixed()
    for name, stored in floats.tensors.items():
        if stored[0].ndim == 2:
            blocks = random_blocks(rng, Type[kind], *gguf.dequantize(*stored).shape)
            quantized.tensors[name] = blocks, Type[kind]
            floats.tensors[name] = gguf.dequantize(blocks, Type[kind]), Type.F32
    expected = saker_logits(floats.write(tmp_path / "floats.gguf"), TOKENS, "--exact")
    file = quantized.write(tmp_path / "blocks.gguf")
    assert np.abs(saker_logits(file, TOKENS, "--exact") - expected).max() < EXACT_TOLERANCE
    assert np.std(saker_logits(file, TOKENS) - expected) < QUANTIZED_BOUNDS["rms"]


@pytest.mark.parametrize("name", FLOAT)
def test_floats_match_in_every_family(name, file):
    assert matches(name, from_fixture(name).write(file, alignment=128))


def test_floats_can_be_quantized(file):
    found = errors("llama", "--bits", 8, model=from_fixture("llama").write(file))
    assert 0.001 < np.sqrt(np.mean(found**2)) < QUANTIZED_BOUNDS["rms"]


def test_splitting_packing_and_threads_change_no_bit(file):
    first = read_mixed().write(file, tensors_a_part=8)
    assert first.name == "model-00001-of-00003.gguf"
    packed = file.with_suffix(".saker")
    saker("pack", "--model", first, "--out", packed, "--threads", 3)
    for part in file.parent.glob("*.gguf"):
        part.unlink()
    assert np.array_equal(logits(NAME, model=packed), logits(NAME, "--threads", 1, model=MIXED))
    ids = [saker("tokenize", "--model", model, stdin="a saker").stdout for model in (packed, MIXED)]
    assert ids[0] == ids[1]


def test_it_is_repacked_once_and_again_when_a_part_changes(file, monkeypatch):
    monkeypatch.setenv("SAKER_CACHE", str(file.with_name("cache")))
    model = read_mixed()
    first = model.write(file, tensors_a_part=8)

    def run():
        found = logits(NAME, model=first).tobytes()
        (kept,) = [
            entry for entry in saker_json("list")["packed"] if entry["variant"] == "repacked"
        ]
        return found, file.with_name("cache").joinpath(kept["path"]).stat().st_ino

    before = run()
    assert run() == before
    last = file.with_name("model-00003-of-00003.gguf")
    last.write_bytes(last.read_bytes()[:-4096] + bytes(4096))
    assert run()[0] != before[0]
    assert saker_json("rm", first)["removed_packed_files"] >= 1
    assert not saker_json("list")["packed"]


# Text


@pytest.mark.parametrize(
    ("pre", "source"),
    [
        ("smollm", SMALL_MODEL),
        ("gpt-2", "openai-community/gpt2"),
        ("qwen2", "qwen"),
        ("qwen35", "qwen35"),
        ("llama-bpe", "llama3"),
        ("minicpm5", "two_splits"),
    ],
)
def test_byte_level_ids_equal_those_of_tokenizer_json(pre, source, tmp_path):
    config = load(source)
    pair = Pair(config, tmp_path)
    reference, texts = pair.reference, texts_for(config, 500)
    texts = [text for text in texts if not text.startswith("<s>")]  # we never add a second BOS
    pair.path = Model(metadata=byte_level_metadata(config, pre)).write(tmp_path / "model.gguf")
    ids = [encoding.ids for encoding in reference.encode_batch(texts)]
    assert pair.ask({"text": text, "add_special": True} for text in texts) == ids
    decoded = pair.ask({"ids": sequence, "skip_special": True} for sequence in ids)
    assert ["".join(pieces) for pieces in decoded] == reference.decode_batch(ids)


def test_sentencepiece_ids_equal_those_of_sentencepiece(tmp_path):
    sample = json.loads(MIXED.with_name("sample.json").read_text())
    pair = Pair({}, tmp_path)
    pair.path = MIXED
    ids, pieces = pair.ask(
        [
            {"text": sample["text"], "add_special": True},
            {"ids": sample["ids"], "skip_special": True},
        ]
    )
    assert ids == sample["ids"]
    assert "".join(pieces) == sample["text"]


def test_equal_scores_merge_leftmost_first(file):
    metadata = {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": ["a", "b", "c", "bc", "ab"],
        "tokenizer.ggml.scores": [0.0, 0.0, 0.0, -1.0, -1.0],
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.ggml.add_bos_token": False,
    }
    Model(metadata=metadata).write(file)
    assert saker_json("tokenize", "--model", file, stdin="abc")["ids"] == [4, 2]


def test_the_templates_and_their_special_tokens(file):
    model = read_mixed()
    model.metadata["tokenizer.chat_template"] = "{{ bos_token }}{{ eos_token }}"
    model.metadata["tokenizer.chat_template.tool_use"] = "{{ eos_token }}"
    model.write(file)
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    tools = {"tools": [{"type": "function", "function": {"name": "wait"}}]}
    for request, ids in [(chat, [1, 2]), (chat | tools, [2])]:
        result = saker_json("tokenize", "--model", file, "--chat", "-", stdin=json.dumps(request))
        assert result["ids"] == ids


@pytest.mark.parametrize("named_by", ["eos_token_id", "eot_token_id", "its spelling"])
def test_a_reply_stops_at_an_end_token(named_by, file):
    run = ["run", "--model", file, "--raw", "--temp", 0, "--max-tokens", 3]
    model = read_mixed()
    model.write(file)
    assert saker(*run, stdin="the").stdout.strip()
    prompt = file.with_name("prompt.json")
    prompt.write_text(str([1, *saker_json("tokenize", "--model", file, stdin="the")["ids"]]))
    token = int(saker_logits(file, prompt)[-1].argmax())
    if named_by == "its spelling":
        model.metadata["tokenizer.ggml.tokens"][token] = "<|im_end|>"
        model.metadata["tokenizer.ggml.token_type"][token] = int(gguf.TokenType.CONTROL)
    else:
        model.metadata[f"tokenizer.ggml.{named_by}"] = token
    model.write(file)
    assert not saker(*run, stdin="the").stdout.strip()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "gpt2", "pre": "kestrel"}, '"kestrel"'),
        ({"model": "gpt2"}, '"default"'),
        ({"model": "gpt2", "pre": "qwen2"}, "merges"),
        ({"model": "gpt2", "pre": "qwen2", "merges": ["ab"]}, "merge 0"),
        ({"model": "bert"}, '"bert"'),
        ({"scores": [0.0]}, "no score"),
        ({"scores": ["high"]}, "scores"),
        ({"bos_token_id": 9999}, "bos_token_id"),
    ],
)
def test_a_tokenizer_that_we_cannot_use_leaves_the_weights_usable(change, cause, file):
    model = read_mixed()
    model.metadata |= {f"tokenizer.ggml.{key}": value for key, value in change.items()}
    assert matches(NAME, model.write(file))
    assert cause in saker_error("tokenize", "--model", file)
    assert cause in saker_error("run", "--model", file, "--raw", stdin="Hi")


# Damage


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"llama.block_count": 1}, "model.layers.1."),
        ({"llama.block_count": 3}, "model.layers.2."),
        ({"llama.block_count": [2, 2]}, "num_hidden_layers"),
        ({"llama.feed_forward_length": 768}, "768"),
        ({"llama.expert_count": 8}, "expert_count"),
        ({"llama.attention.causal": False}, "causal"),
        ({"llama.rope.dimension_count": 32}, "partial_rotary_factor"),
        ({"llama.rope.scaling.type": "longrope"}, "longrope"),
        ({"llama.rope.scaling.attn_factor": 1.2}, "attn_factor"),
        ({"general.alignment": 0}, "general.alignment"),
        ({"tokenizer.ggml.token_type": [1]}, "token_type"),
        ({"split.count": 2}, "-00001-of-00002.gguf"),
    ],
)
def test_wrong_metadata(change, cause, file):
    model = read_mixed()
    model.metadata |= change
    assert_refused(model.write(file), file.name, cause)


@pytest.mark.parametrize(
    ("name", "data", "kind", "cause"),
    [
        (UP, np.zeros((512, 66), np.uint8), Type.IQ2_XXS, "IQ2_XXS"),
        (UP, np.zeros((2, 256, 144), np.uint8), Type.Q4_K, "[2, 256, 256]"),
        (UP, np.full((512, 144), 255, np.uint8), Type.Q4_K, "not a number"),
        ("output_norm.weight", np.zeros(144, np.uint8), Type.Q4_K, "Q4_K"),
        ("rope_freqs.weight", np.zeros(32, np.float32), Type.F32, "rope_freqs"),
        ("blk.0.attn_sinks.weight", np.zeros(4, np.float32), Type.F32, "attn_sinks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_tensor(name, data, kind, cause, file):
    model = read_mixed()
    model.tensors[name] = data, kind
    assert_refused(model.write(file), file.name, cause)


def test_another_architecture(file):
    model = read_mixed()
    model.architecture = "mamba"
    assert_refused(model.write(file), "mamba")


def test_wrong_parts(file):
    first = read_mixed().write(file, tensors_a_part=8)
    _, second, third = sorted(file.parent.glob("*.gguf"))
    assert_refused(second, "name the first part")
    third.replace(second)
    assert_refused(first, second.name, "part 3 of 3")
    second.unlink()
    assert_refused(first, second.name, "No such")


ENTRY = MIXED.read_bytes().index(UP.encode()) + len(UP)  # a rank, two sizes, a type and an offset


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (4, struct.pack(">I", 3), "little-endian"),
        (8, struct.pack("<Q", 2**63), "tensor"),
        (16, struct.pack("<Q", 2**63), "limit"),
        (24, struct.pack("<Q", 2**64 - 1), "damaged"),
        (ENTRY, struct.pack("<I", 9), "axes"),
        (ENTRY + 4, struct.pack("<Q", 288), "whole Q6_K blocks"),
        (ENTRY + 12, struct.pack("<Q", 2**62), "too large"),
        (ENTRY + 20, struct.pack("<I", 777), "777"),
        (ENTRY + 24, struct.pack("<Q", 0), "starts before"),
        (ENTRY + 24, struct.pack("<Q", 2**64 - 32), "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_number(offset, value, cause, file):
    data = bytearray(MIXED.read_bytes())
    data[offset : offset + len(value)] = value
    file.write_bytes(data)
    assert_refused(file, file.name, cause)


@pytest.mark.parametrize("size", [4, 20, 3000, ENTRY, 100_000, -1])
def test_a_cut_off_file(size, file):
    file.write_bytes(MIXED.read_bytes()[:size])
    assert_refused(file, file.name, "cut off")


@pytest.mark.parametrize("tokenizer", ["sentencepiece", "byte level"])
def test_seeded_corruption_never_crashes(tokenizer, file):
    model, rng = read_mixed(), random.Random(tokenizer)
    if tokenizer == "byte level":
        model.metadata |= {"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "smollm"}
        model.metadata["tokenizer.ggml.merges"] = ["▁ t", "h e"]
    original = model.write(file).read_bytes()
    end = gguf.GGUFReader(file).data_offset
    statuses = set()
    for text in mixed_strings(20, seed=4):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            # The settings are at the start, and the list of tensors is at the end.
            place = rng.choice([rng.randrange(800), rng.randrange(end), end - rng.randrange(1500)])
            data[place] = rng.choice([0, 1, 0x7F, 0xFF, data[place] ^ 1 << rng.randrange(8)])
        file.write_bytes(data)
        for command in ([*evaluation(file), "--threads", "1"], ["tokenize", "--model", file]):
            result = subprocess.run(
                [SAKER, *command], input=text.encode(), capture_output=True, timeout=60, check=False
            )
            assert result.returncode in (0, 1), result.stderr
            assert not result.returncode or result.stderr.splitlines()[-1].startswith(b"saker: ")
            statuses.add(result.returncode)
    assert statuses == {0, 1}
