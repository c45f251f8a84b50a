"""A tiny model that takes text. Its weights are random, so its replies are noise, but fixed."""

import json
import shutil

from support import FIXTURES
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

VOCABULARY = 101
TRAINED_LENGTH = 512
CONTROL_TOKENS = ["<|pad|>", "<|start|>", "<|end|>"]
CHARACTERS = [chr(code) for code in range(32, 127)] + ["\n", "\t", "\r"]
TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>"
    "{% endfor %}<|start|>assistant\n"
    "{% if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}"
)


def make_tiny_model(folder, pieces=CHARACTERS, template=TEMPLATE, bos=False, fixture="llama"):
    """Copies a fixture, and gives it a tokenizer in which each of `pieces` is one token."""
    shutil.copytree(FIXTURES / fixture, folder)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokens = CONTROL_TOKENS + [to_bytes.pre_tokenize_str(piece)[0][0] for piece in pieces]
    assert len(tokens) == VOCABULARY
    tokenizer = Tokenizer(models.BPE({token: id_ for id_, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = to_bytes
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    if bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<|start|> $A", special_tokens=[("<|start|>", 1)]
        )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"eos_token": "<|end|>"} | ({"chat_template": template} if template else {})
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def encode(folder, text):
    return Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
