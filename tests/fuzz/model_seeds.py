"""First inputs for the targets that read a model's files, made from the fixtures."""

import json
import struct
import tempfile
from pathlib import Path

from checkpoints import read_safetensors
from gguf import GGUFReader
from gguf_files import Model, byte_level_metadata, from_fixture
from support import FIXTURES, saker
from text_seeds import join
from tokenizer_pipelines import PIPELINES, added_token, assemble, metaspace, part, replace

VERBATIM, EXACT, MTP, PLAIN_C, OUTLINE = 1, 4, 16, 32, 64  # as in models.h
STATE_FIXTURES = ["mistral", "qwen3-sliding", "qwen3_5-text", "glm_moe_dsa", "tiny-agent"]

TEXT = "<s>ab  abc's 12 e\u0301歪\n<think> b"
PIECES = ["<unk>", "<s>", "</s>", *"abcĠ▁1", "ab", "abc", "▁a", "<0xE6>", "<0x0A>"]
MERGES = [["a", "b"], ["ab", "c"], ["▁", "a"]]
RARE_PIPELINE = {
    "normalizer": part("Sequence", normalizers=[part("NFKC"), replace(" +", " ", "Regex")]),
    "pre_tokenizer": part("Sequence", pretokenizers=[part("Digits"), metaspace()]),
    "decoder": metaspace(),
    "added_tokens": [added_token("<think>", lstrip=True, single_word=True, normalized=True)],
}
SENTENCEPIECE = {
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": PIECES,
    "tokenizer.ggml.scores": [-float(len(piece)) for piece in PIECES],
    "tokenizer.ggml.token_type": [2, 3, 3, *[1] * 9, 6, 6],
    "tokenizer.ggml.eos_token_id": 2,
    "tokenizer.chat_template": "{{ messages[0].content }}",
}


def tokenizer_json(pipeline):
    return assemble(pipeline, {piece: i for i, piece in enumerate(PIECES)}, MERGES)


def packed_directory(raw):
    (size,) = struct.unpack_from("<Q", raw, len(raw) - 24)
    return json.loads(raw[-24 - size : -24])


def attachment(raw, name):
    entry = packed_directory(raw)["attachments"][name]
    return raw[entry["offset"] :][: entry["size"]]


def image_of(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        path.write_text(json.dumps(source))
        saker("tokenize", "--tokenizer", path, stdin="a", env={"SAKER_CACHE": folder})
        return attachment(next(Path(folder).glob("*.saker")).read_bytes(), "tokenizer.image")


def gguf_parts(model, **options):
    with tempfile.TemporaryDirectory() as folder:
        model.write(Path(folder, "model.gguf"), **options)
        return [without_weights(path) for path in sorted(Path(folder).iterdir())]


def without_weights(path):
    """Returns what stands before them, and their size."""
    raw, start = path.read_bytes(), GGUFReader(path).data_offset
    return raw[:start], max(len(raw) - start, 0)


def tokenizer():
    sources = [tokenizer_json(pipeline) for pipeline in [*PIPELINES.values(), RARE_PIPELINE]]
    for source in sources:
        yield join(TEXT, source)
    for source in sources[::3]:
        yield join(TEXT, image_of(source))
    for metadata in SENTENCEPIECE, byte_level_metadata(sources[0], "qwen2"):
        yield join(TEXT, gguf_parts(Model(metadata=metadata))[0][0])


def safetensors():
    for path in sorted(FIXTURES.glob("*/model.safetensors")):
        config = json.loads(path.with_name("config.json").read_text())
        header, _ = read_safetensors(path)
        for entry in header.values():
            entry.pop("data_offsets", None)
        flags = MTP if path.parent.with_name(f"{path.parent.name}-mtp").exists() else 0
        yield bytes([flags | (EXACT if "agent" in path.parent.name else 0)]) + join(
            config, "", header
        )
    index = {"weight_map": dict.fromkeys(["a", "b"], "a")}
    header = b'{"a":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}}'
    small = struct.pack("<Q", len(header)) + header + bytes(4)
    yield bytes([VERBATIM]) + join({"model_type": "llama"}, index, small)
    yield bytes([VERBATIM | OUTLINE]) + join(config, {"weight_map": {"a": "absent"}}, small)


def gguf():
    models = [from_fixture(name) for name in ["llama", "qwen2", "qwen3", "gemma3"]]
    models[0].metadata |= SENTENCEPIECE
    files = [gguf_parts(model) for model in models]
    files += [gguf_parts(models[1], tensors_a_part=len(models[1].tensors) - 1)]
    files += [[without_weights(path)] for path in sorted(FIXTURES.glob("*/model.gguf"))]
    for parts in files:
        size = max(size for _, size in parts)
        yield b"\0" + size.to_bytes(3, "little") + b"".join(start for start, _ in parts)


def packed():
    image = image_of(tokenizer_json(PIPELINES["metaspace"]))
    files = [path.read_bytes() for path in sorted(FIXTURES.glob("packed-v1/*.saker"))]
    with tempfile.TemporaryDirectory() as folder:
        for name in "qwen3_5_moe-mlx", "glm_moe_dsa-mlx", "gemma3-mlx", "tiny-agent":
            saker("pack", "--model", FIXTURES / name, "--out", out := Path(folder, name))
            files.append(out.read_bytes())
    for number, raw in enumerate(files):
        directory = packed_directory(raw) | {"attachments": {}}
        for entry in directory["tensors"].values():
            del entry["offset"], entry["size"]
        config = json.loads(attachment(raw, "config.json"))
        yield bytes([PLAIN_C if number % 2 else 0]) + join(config, directory, image)
    yield bytes([VERBATIM]) + (FIXTURES / "container-v1.saker").read_bytes()


def state():
    for kind in range(8):
        yield bytes([kind])
        for file, action in (0, 0x00), (1, 0x11), (1, 0x03), (2, 0x01), (0, 0x02):
            yield bytes([kind + 8 * file]) + struct.pack("<BBHI", file, action, 8, 64)
