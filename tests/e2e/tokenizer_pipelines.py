"""The pipelines of published tokenizers, over vocabularies that are trained on the spot."""

import json
from functools import cache

from mixed_text import mixed_strings
from tokenizers import Tokenizer, pre_tokenizers, trainers

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACING = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}"
LOWER = r"\p{Ll}\p{Lm}\p{Lo}\p{M}"


MARKED_WORD_PATTERN = (
    rf"{CONTRACTION}|{LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{SPACING}"
)


def word_pattern(number):
    return rf"{CONTRACTION}|{LEAD}\p{{L}}+|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACING}"


def cased_pattern(upper, lower, tail):
    return (
        rf"{LEAD}[{upper}]*[{lower}]+{CONTRACTION}?|{LEAD}[{upper}]+[{lower}]*{CONTRACTION}?"
        rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[{tail}]*|{SPACING}"
    )


def part(kind, **settings):
    return {"type": kind, **settings}


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return part("Split", pattern={kind: pattern}, behavior=behavior, invert=invert)


def replace(pattern, content, kind="String"):
    return part("Replace", pattern={kind: pattern}, content=content)


def byte_level(add_prefix_space=False, use_regex=False):
    return part(
        "ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=False, use_regex=use_regex
    )


def metaspace(**settings):
    return part("Metaspace", replacement="▁", **settings)


def template(*pieces):
    """Takes "$" for the text, and spellings from SPECIAL."""
    single = [
        {"Sequence": {"id": "A", "type_id": 0}}
        if piece == "$"
        else {"SpecialToken": {"id": piece, "type_id": 0}}
        for piece in pieces
    ]
    special = {name: {"id": name, "ids": [i], "tokens": [name]} for i, name in enumerate(SPECIAL)}
    return part("TemplateProcessing", single=single, pair=single, special_tokens=special)


def added_token(content, **options):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content} | dict.fromkeys(names, False) | options


def splits(*parts):
    return {
        "pre_tokenizer": part("Sequence", pretokenizers=[*parts, byte_level()]),
        "decoder": byte_level(),
    }


SPECIAL = ["<unk>", "<s>", "</s>", "<|im_end|>"]
PREPEND_REPLACE = part("Sequence", normalizers=[part("Prepend", prepend="▁"), replace(" ", "▁")])
STRIP_SPACE = part("Strip", content=" ", start=1, stop=0)
SENTENCEPIECE = {
    "model": {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True},
    "post_processor": template("<s>", "$"),
    "decoder": part(
        "Sequence", decoders=[replace("▁", " "), part("ByteFallback"), part("Fuse"), STRIP_SPACE]
    ),
}

PIPELINES = {
    "qwen": splits(split(word_pattern(r"\p{N}")))
    | {"normalizer": part("NFC"), "post_processor": byte_level()},
    "qwen35": splits(split(MARKED_WORD_PATTERN))
    | {"normalizer": part("NFC"), "post_processor": byte_level()},
    "llama3": splits(split(word_pattern(r"\p{N}{1,3}")))
    | {
        "model": {"ignore_merges": True},
        "post_processor": part("Sequence", processors=[byte_level(), template("<s>", "$")]),
    },
    "prepend_replace": SENTENCEPIECE | {"normalizer": PREPEND_REPLACE},
    "metaspace": SENTENCEPIECE | {"pre_tokenizer": metaspace(prepend_scheme="first", split=False)},
    "gemma3": SENTENCEPIECE
    | {
        "normalizer": replace(" ", "▁"),
        "pre_tokenizer": part(
            "Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False
        ),
        "decoder": part("Sequence", decoders=SENTENCEPIECE["decoder"]["decoders"][:-1]),
    },
    "o200k": splits(split(cased_pattern(UPPER, LOWER, r"\r\n/"))),
    "kimi": splits(
        split(
            r"[\p{Han}]+|"
            + cased_pattern(UPPER + r"&&[^\p{Han}]", LOWER + r"&&[^\p{Han}]", r"\r\n")
        )
    ),
    "deepseek": splits(
        split(r"\p{N}{1,3}"),
        split("[一-龥぀-ゟ゠-ヿ]+"),
        split(
            r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
            "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|" + SPACING
        ),
    ),
    "two_splits": splits(split(r"\p{N}{1,3}"), split(word_pattern(r"\p{N}+"))),
}


def assemble(pipeline, vocabulary, merges):
    model = part("BPE", vocab=vocabulary, merges=merges) | pipeline.get("model", {})
    added = [added_token(name, special=True) for name in SPECIAL if name in vocabulary]
    return {"version": "1.0", "added_tokens": added} | pipeline | {"model": model}


@cache
def train(name):
    """Returns a tokenizer.json as a dictionary, which the caller must not change."""
    pipeline = PIPELINES[name]
    has_fallback = pipeline.get("model", {}).get("byte_fallback")
    trainer = trainers.BpeTrainer(
        vocab_size=2000,
        special_tokens=SPECIAL + [f"<0x{byte:02X}>" for byte in range(256) if has_fallback],
        initial_alphabet=[] if has_fallback else pre_tokenizers.ByteLevel.alphabet(),
        limit_alphabet=300,
        show_progress=False,
    )
    tokenizer = Tokenizer.from_str(json.dumps(assemble(pipeline, {}, [])))
    tokenizer.train_from_iterator(mixed_strings(1500, seed=1), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    if model["ignore_merges"]:
        del model["merges"][-300:]  # leaves tokens that only a whole word can reach
    result = assemble(pipeline, model["vocab"], model["merges"])
    result["added_tokens"] += [added_token("<think>"), added_token("</think>")]
    return result


def revealing(pipeline, texts):
    """Returns a tokenizer with one token for each word of the texts, so that a word which is cut
    or normalized in any other way changes the ids."""
    pipeline = pipeline | {"model": {"ignore_merges": True, "unk_token": "<unk>"}}
    tokenizer = Tokenizer.from_str(json.dumps(assemble(pipeline, {}, [])))
    words = {"<unk>"}
    for text in texts:
        if tokenizer.normalizer:
            text = tokenizer.normalizer.normalize_str(text)
        if tokenizer.pre_tokenizer:
            words.update(word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text))
        else:
            words.add(text)
    return assemble(pipeline, {word: i for i, word in enumerate(sorted(words))}, [])
