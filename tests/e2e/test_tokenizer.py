"""The tokenizer against Hugging Face's `tokenizers`."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from mixed_text import OLD_CHARACTERS, mixed_strings
from support import BUILD, SMALL_MODEL
from tokenizer_pipelines import (
    PIPELINES,
    PREPEND_REPLACE,
    SPECIAL,
    added_token,
    byte_level,
    metaspace,
    part,
    replace,
    revealing,
    split,
    template,
    train,
)
from tokenizers import Tokenizer

PUBLISHED = [SMALL_MODEL, "openai-community/gpt2"]
MAIN = [*PUBLISHED, "qwen", "llama3", "prepend_replace", "metaspace"]
BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
TEXTS = mixed_strings(300, seed=2)


def load(name):
    if name in PUBLISHED:
        return json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_bytes())
    return train(name)


def extend(config, *tokens, **parts):
    return config | parts | {"added_tokens": [*config["added_tokens"], *tokens]}


def with_model(config, **settings):
    return config | {"model": config["model"] | settings}


def texts_for(config, count):
    return mixed_strings(count, 3, [token["content"] for token in config["added_tokens"]])


class Pair:
    """Our tokenizer and the reference, from the same file."""

    def __init__(self, config, folder):
        self.path = folder / "tokenizer.json"
        self.path.write_bytes(json.dumps(config, ensure_ascii=False).encode())

    @property
    def reference(self):
        return Tokenizer.from_file(str(self.path))

    def run(self, requests):
        lines = "".join(json.dumps(request, ensure_ascii=False) + "\n" for request in requests)
        command = [BUILD / "tests" / "tokenize_lines", self.path]
        return subprocess.run(
            command, input=lines.encode(), capture_output=True, timeout=120, check=False
        )

    def ask(self, requests):
        result = self.run(requests)
        assert result.returncode == 0, result.stderr
        return [json.loads(line.decode()) for line in result.stdout.splitlines()]

    def check_encoding(self, texts, add_special=False):
        expected = self.reference.encode_batch_fast(texts, add_special_tokens=add_special)
        actual = self.ask({"text": text, "add_special": add_special} for text in texts)
        for text, ours, theirs in zip(texts, actual, expected, strict=True):
            assert ours == theirs.ids, ascii(text[:200])
        return actual

    def check_decoding(self, sequences):
        for skip in (False, True):
            expected = self.reference.decode_batch(sequences, skip_special_tokens=skip)
            actual = self.ask({"ids": ids, "skip_special": skip} for ids in sequences)
            for ids, pieces, theirs in zip(sequences, actual, expected, strict=True):
                assert "".join(pieces) == theirs, ids

    def encode_marked(self, *parts):
        """Encodes template text and literal text in turn."""
        ends = [len("".join(parts[: i + 1]).encode()) for i in range(len(parts) // 2 * 2)]
        return self.ask([{"text": "".join(parts), "literal": ends}])[0]


@pytest.fixture
def pair(tmp_path):
    return lambda config: Pair(config, tmp_path)


@pytest.mark.parametrize("name", MAIN)
def test_ids_and_decoded_text_match(pair, name):
    config = load(name)
    both = pair(config)
    both.check_decoding(both.check_encoding(texts_for(config, 10_000))[:500])


def test_the_pipeline_of_gemma3(pair):
    config = load("gemma3")
    both = pair(config)
    both.check_decoding(both.check_encoding(texts_for(config, 500)))


@pytest.mark.parametrize("name", ["qwen", "llama3", "o200k", "kimi", "deepseek", "two_splits"])
def test_published_patterns_cut_alike(pair, name):
    texts = [*mixed_strings(1000, seed=4), "Z" * 131_072, " " * 131_072 + "x"]
    pair(revealing({"pre_tokenizer": PIPELINES[name]["pre_tokenizer"]}, texts)).check_encoding(
        texts
    )


@pytest.mark.parametrize("name", [SMALL_MODEL, "qwen", "prepend_replace"])
def test_long_runs(pair, name):
    pair(load(name)).check_encoding([run * 131_072 for run in ("Z", " ", "\n")])


def test_a_long_run_of_accents_is_put_in_order(pair):
    pair(train("qwen")).check_encoding(["e" + "\u0301\u0323" * 65_536])


NORMALIZERS = [
    *(part(name) for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase")),
    *(part("Strip", strip_left=a, strip_right=b) for a, b in [(True, False), (False, True)]),
    replace(" {2,}", " ", "Regex"),
    replace(r"\s*", "_", "Regex"),
    replace(".", ""),
    PREPEND_REPLACE,
    part("Sequence", normalizers=[]),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=str)
def test_normalizers(pair, normalizer):
    texts = [*TEXTS, "".join(OLD_CHARACTERS)]
    pair(revealing({"normalizer": normalizer}, texts)).check_encoding(texts)


PATTERNS = [
    r"\w+|\d",
    r"[\w]+|[\W\d]",
    r"[^\S\n]+|\h+",
    r"\b",
    r"\B.",
    r"^.|.$|\A\s|\s\z",
    r"\p{N}{1,3}+|\p{L}{2}?e|\p{Lu}{,2}l|\p{P}{1,3}?",
    r"(?i)HELLO|'s|(?-i:The)",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++",
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"[\p{L}&&[^a-z]&&\P{Greek}]+|[^\p{L}\p{N}&&\p{^Lu}]{3}",
    r"\p{Han}+|\p{Katakana}|\p{Hiragana}",
    r"[\u4e00-\u9fa5\x{1F999}\x20\v-]+|(?<=a)m|(?<!\.)\.|{}",
]
PRE_TOKENIZERS = [
    *(split(pattern) for pattern in PATTERNS),
    *(
        split(pattern, behavior, invert)
        for pattern in (r"\s|\d", "e*")
        for behavior in BEHAVIORS
        for invert in (False, True)
    ),
    split(".", "MergedWithPrevious", kind="String"),
    *(part("Punctuation", behavior=behavior) for behavior in ("Isolated", "Contiguous")),
    *(part("Digits", individual_digits=individual) for individual in (False, True)),
    part("Whitespace"),
    part("WhitespaceSplit"),
    byte_level(add_prefix_space=True, use_regex=True),
    part(
        "Sequence",
        pretokenizers=[part("Punctuation"), byte_level(True, True), split("[0-9][0-9][0-9]")],
    ),
    part("Sequence", pretokenizers=[part("WhitespaceSplit"), metaspace(prepend_scheme="first")]),
]


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=str)
def test_pre_tokenizers(pair, pre_tokenizer):
    pair(revealing({"pre_tokenizer": pre_tokenizer}, TEXTS)).check_encoding(TEXTS)


@pytest.mark.parametrize(
    "component",
    [
        *(
            metaspace(prepend_scheme=scheme, split=splits)
            for scheme in ("always", "first", "never")
            for splits in (False, True)
        ),
        metaspace(add_prefix_space=True),
        metaspace(add_prefix_space=False, prepend_scheme="never"),
    ],
    ids=str,
)
def test_metaspace(pair, component):
    config = train("metaspace") | {"pre_tokenizer": component, "decoder": component}
    both = pair(config)
    both.check_decoding(both.check_encoding(texts_for(config, 300)))


@pytest.mark.parametrize(
    "normalizer",
    [part("Strip", strip_left=True, strip_right=True), replace(r"\s+", "-", "Regex"), part("NFKD")],
    ids=str,
)
def test_the_first_word_is_traced_through_the_normalizer(pair, normalizer):
    pair(train("metaspace") | {"normalizer": normalizer}).check_encoding(TEXTS)


@pytest.mark.parametrize("option", ["lstrip", "rstrip", "single_word", "normalized", "special"])
@pytest.mark.parametrize("name", ["qwen", "prepend_replace", "metaspace"])
def test_added_tokens(pair, name, option):
    spellings = ["<x>", "<x>y", "the", "Hello World", "e\u0301", "\n\n", "世", "\0\0"]
    config = extend(train(name), *(added_token(text, **{option: True}) for text in spellings))
    both = pair(config)
    both.check_decoding(both.check_encoding(texts_for(config, 400)))


@pytest.mark.parametrize(
    "settings",
    [
        {"byte_fallback": False},
        {"byte_fallback": False, "fuse_unk": False},
        {"byte_fallback": False, "unk_token": None},
    ],
    ids=str,
)
def test_unknown_characters(pair, settings):
    pair(with_model(train("metaspace"), **settings)).check_encoding(TEXTS)


def test_fallback_that_lacks_some_bytes(pair):
    config = train("metaspace")
    vocabulary = {key.replace("<0xE", "<0xe"): i for key, i in config["model"]["vocab"].items()}
    pair(with_model(config, vocab=vocabulary)).check_encoding(TEXTS)


def test_merges_as_strings_with_repeats(pair):
    config = train("qwen")
    lines = [" ".join(sides) for sides in config["model"]["merges"]]
    pair(with_model(config, merges=["#version: 0.2", *lines, *lines[:50]])).check_encoding(TEXTS)


def test_a_tokenizer_without_a_decoder_joins_with_spaces(pair):
    both = pair(train("qwen") | {"decoder": None})
    both.check_decoding(both.check_encoding(TEXTS))


def test_any_ids_decode_alike_at_byte_level(pair):
    rng = random.Random(5)
    sequences = [[rng.randrange(rng.choice([260, 2100])) for _ in range(20)] for _ in range(2000)]
    pair(train("qwen")).check_decoding(sequences)


@pytest.mark.parametrize("name", ["qwen", "metaspace"])
def test_a_stream_holds_back_an_unfinished_character(pair, name):
    both = pair(train(name))
    [ids] = both.check_encoding(["\U0001f9a9"])
    [pieces] = both.ask([{"ids": ids}])
    assert len(ids) > 1
    assert pieces == [""] * (len(ids) - 1) + ["\U0001f9a9", ""]
    both.check_decoding([ids[:count] for count in range(len(ids))])


def test_decoding_keeps_more_than_the_reference_of_a_broken_run_of_bytes(pair):
    both = pair(train("metaspace"))
    ids = [both.reference.token_to_id(f"<0x{byte:02X}>") for byte in b"\xc3\xa9\xf0\x9f"]
    assert both.reference.decode(ids) == "\ufffd" * 4
    assert "".join(both.ask([{"ids": ids}])[0]) == "é\ufffd\ufffd"


@pytest.mark.parametrize("name", ["llama3", "prepend_replace"])
def test_special_tokens_are_added_once(pair, name):
    both = pair(train(name))
    both.check_encoding(TEXTS, add_special=True)
    [ids] = both.ask([{"text": "<s>a", "add_special": True}])
    assert ids == both.reference.encode("<s>a", add_special_tokens=False).ids
    wrapped = train(name) | {"post_processor": template("<s>", "<unk>", "$", "</s>")}
    pair(wrapped).check_encoding(TEXTS, add_special=True)


CONTROL = ["<tool_call>", "</arg>", "<|fim|>", "<｜User｜>", "[INST]", "[/INST]", "<function="]
ORDINARY = ["\n\n", "    ", "world", "<table>", "</td>", "<h1>", "<=>", "[1]"]


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("name", ["qwen", "llama3", "prepend_replace"])
def test_literal_text_yields_no_control_token(pair, name, normalized):
    tokens = [added_token(text, normalized=normalized) for text in CONTROL + ORDINARY]
    config = extend(train(name), *tokens)
    texts = texts_for(config, 500)
    actual = pair(config).ask({"text": t, "literal": [0, len(t.encode())]} for t in texts)

    # The reference, with the control tokens respelled so that no text holds them.
    hidden = [
        token if token["content"] in ORDINARY else token | {"content": f"\uffff{i}"}
        for i, token in enumerate(config["added_tokens"])
        if token["content"] not in SPECIAL
    ]
    reference = pair(config | {"added_tokens": hidden}).reference
    for text, ids in zip(texts, actual, strict=True):
        assert ids == reference.encode(text, add_special_tokens=False).ids, ascii(text)


def test_template_text_beside_literal_text_keeps_its_control_tokens(pair):
    for name in ("qwen", "prepend_replace"):
        both = pair(extend(train(name), added_token("[INST]", normalized=True)))
        parts = ["<s>[INST]", "\u212b hi ", "[INST]", "e\u0301", "<think>"]
        expected = both.reference.encode("".join(parts), add_special_tokens=False).ids
        assert expected.count(both.reference.token_to_id("[INST]")) == 2
        assert both.encode_marked(*parts) == expected
        assert both.reference.token_to_id("<think>") not in both.encode_marked("<th", "i", "nk>")


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_literal_text_cannot_merge_or_normalize_into_a_control_token(pair, ignore_merges):
    vocabulary = {"<": 0, "x": 1, ">": 2, "<x": 3, "<x>": 4}
    model = part("BPE", vocab=vocabulary, merges=["< x", "<x >"], ignore_merges=ignore_merges)
    for normalized in (False, True):
        added = [added_token("<x>", normalized=normalized)]
        both = pair({"added_tokens": added, "normalizer": part("NFKC"), "model": model})
        for text in ("<x>", "＜ｘ＞"):
            assert both.encode_marked(text) == [4]
            assert both.encode_marked("", text) == [3, 2]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": part("Unigram", vocab=[])}, "model: Unigram: not supported"),
        ({"normalizer": part("Precompiled")}, "normalizer: Precompiled: not supported"),
        ({"pre_tokenizer": part("UnicodeScripts")}, "pre_tokenizer: UnicodeScripts: not supported"),
        ({"post_processor": part("BertProcessing")}, "BertProcessing: not supported"),
        ({"decoder": part("WordPiece")}, "decoder: WordPiece: not supported"),
        ({"decoder": part("Strip", content=" ", start=1, stop=0)}, "Strip: not supported at"),
        ({"pre_tokenizer": split("a", "Sideways")}, 'behavior "Sideways"'),
        ({"pre_tokenizer": split(r"a\Kb")}, r'at "\Kb"'),
        ({"pre_tokenizer": split("[[:alpha:]]")}, 'at "[:alpha:]]"'),
        ({"pre_tokenizer": split(r"\p{Graph}")}, r'at "\p{Graph}"'),
        ({"pre_tokenizer": split("a(?i)b")}, 'at "(?i)b"'),
        ({"pre_tokenizer": split(r"(?i:\p{Lu})")}, r'at "\p{Lu})"'),
        ({"pre_tokenizer": split("[a")}, "ends too early"),
        ({"pre_tokenizer": split("(" * 100)}, "32 levels"),
        ({"pre_tokenizer": split("(a|aa)+[bc]")}, "backtracks too much"),
        ({"normalizer": part("Sequence", normalizers=[replace("a", "aa")] * 32)}, "64 times"),
        ({"normalizer": part("Sequence", normalizers=[part("NFC")] * 33)}, "32 parts"),
        ({"added_tokens": [added_token("a" * 1025)]}, "1024 bytes"),
        ({"model": part("BPE", vocab={}, merges=[], dropout=0.1)}, '"dropout"'),
        ({"model": part("BPE", vocab={}, merges=[], end_of_word_suffix="</w>")}, "end_of_word"),
        ({"model": part("BPE", vocab={}, merges=[], unk_token="?")}, "nor an unknown token"),
        ({"model": part("BPE", vocab={"a": 0}, merges=["a a"])}, 'a merge needs "aa"'),
        ({"model": part("BPE", vocab={"a": 0}, merges=["a"])}, "merge 0 is not two tokens"),
        ({"model": part("BPE", vocab={"a": 0, "b": 0}, merges=[])}, "two tokens have the id 0"),
        ({"model": part("BPE", vocab={"a": 1 << 40}, merges=[])}, "from 0 to 4194303"),
    ],
)
def test_what_cannot_be_done_is_named(pair, change, words):
    config = {"model": part("BPE", vocab={"a": 0}, merges=[])} | change
    result = pair(config).run([{"text": "a" * 60 + "!b"}])
    assert result.returncode == 1
    assert words in result.stderr.decode()
