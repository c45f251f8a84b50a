"""Driving the grammar engine without a model."""

import json
import random
import subprocess
from contextlib import contextmanager

from support import BUILD

STRUCTURE = ['"', '"', '"', '"', '":', '", "', '{"', '"}', '"]', ": ", "  ", "\n  ", *",[]{} \n\t"]
ESCAPES = ["\\", '\\"', "\\n", "\\u", "\\ud83", "\\udE"]
WORDS = ["00", "25", "foo", "bar", "name", "true", "null", *"19.-e@_abAZT"]
PIECES = [*STRUCTURE, *ESCAPES, *WORDS, *"éß歪🦙\u00a0\u2028\x01\x7f"]


def write_rough_tokenizer(folder):
    """All bytes, and tokens that straddle the parts of JSON or stop inside a character."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    letters = {byte: chr(byte) for byte in shown} | {b: chr(256 + i) for i, b in enumerate(hidden)}
    generator = random.Random(1)
    tokens = [bytes([byte]) for byte in range(256)] + [b"a" * size for size in (63, 64, 70)]
    for _ in range(700):
        text = "".join(generator.choices(PIECES, k=generator.randint(1, 3))).encode()
        tokens.append(generator.choice([text, text, text[1:], text[:-1]]))
    spellings = dict.fromkeys("".join(letters[byte] for byte in token) for token in tokens if token)
    tokenizer = {
        "added_tokens": [{"id": len(spellings), "content": "<|end|>", "special": True}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        "decoder": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": {s: i for i, s in enumerate(spellings)}, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps({"eos_token_id": len(spellings)}))
    return folder


@contextmanager
def grammar_driver(folder):
    """Yields a function that puts one request to tests/drivers/walk_grammar.c."""
    command = [BUILD / "tests" / "walk_grammar", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(schema, **request):
            text = schema if isinstance(schema, str) else json.dumps(schema)
            process.stdin.write(json.dumps({"schema": text, **request}).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline().decode())

        yield ask
    assert process.returncode == 0
