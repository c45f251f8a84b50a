"""The families' call syntaxes, some tools, and the program that reads scripted replies."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import BUILD, FIXTURES
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

AUTO, NONE, REQUIRED = range(3)
QUESTION = {"role": "user", "content": "Go on."}
THINK = ["<think>", "</think>"]
CALL = ["<tool_call>", "</tool_call>"]
GLM = [*THINK, *CALL, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"]
TURNS = ["<|im_start|>", "<|im_end|>", "<|user|>", "<|assistant|>", "<|eot_id|>", "<|python_tag|>"]

# For each family: its template, and the markers that its tokenizer has as tokens.
FAMILIES = {
    "hermes3": ("NousResearch-Hermes-3-Llama-3.1-8B-tool_use", CALL),
    "qwen2.5": ("Qwen-Qwen2.5-7B-Instruct", CALL),
    "qwen3": ("Qwen-Qwen3-0.6B", THINK + CALL),
    "llama3": ("meta-llama-Llama-3.2-3B-Instruct", []),
    "mistral": ("mistralai-Mistral-Nemo-Instruct-2407", ["[TOOL_CALLS]"]),
    "qwen3-coder": ("Qwen3-Coder", CALL),
    "qwen3.5": ("Qwen3.5-4B", THINK + CALL),
    "minicpm5": (None, [*THINK, "<function", "</function>", "<param", "</param>"]),
    "glm4.6": ("GLM-4.6", GLM),
    "glm5.2": ("GLM-5.2", GLM),
}
MARKER_KINDS = ["special", "added", "plain"]


def tool(name, properties=None, required=(), **more):
    function = {"name": name, "description": "A tool"}
    if properties is not None:
        described = {key: {"description": "It"} | value for key, value in properties.items()}
        function["parameters"] = {"type": "object", "properties": described, **more}
        function["parameters"]["required"] = list(required)
    return {"type": "function", "function": function}


def strict(definition):
    return definition | {"function": definition["function"] | {"strict": True}}


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
WEATHER = tool("weather", {"city": STRING, "unit": STRING | {"enum": ["°C", "K"]}}, ["city"])
SEARCH = tool(
    "weather.search",
    {
        "words": {"type": "array", "items": STRING, "maxItems": 3},
        "limit": INTEGER | {"minimum": 1, "maximum": 50},
        "exact": {"type": "boolean"},
        "range": {"$ref": "#/$defs/range"},
        "note": {"anyOf": [STRING, {"type": "null"}]},
        "code": STRING | {"pattern": "^[A-Z]{2}[0-9]$"},
        "size": {"enum": ["large", 2]},
    },
    ["words", "limit"],
    **{"$defs": {"range": {"type": "object", "properties": {"from": {"type": "number"}}}}},
)
NOW = tool("now", {})
TOOLS = [WEATHER, SEARCH, NOW]


def train_tokenizer(markers, kind, path):
    """A small vocabulary, with tokens that straddle the edges of markers and of JSON's parts."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=360, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    sample = json.dumps(TOOLS) + ' "}} ]]></ "></ >< .</ <![ \n\n 歪 think call param'
    tokenizer.train_from_iterator([sample], trainer)
    tokenizer.add_special_tokens(TURNS + (markers if kind == "special" else []))
    tokenizer.add_tokens(markers if kind == "added" else [])
    tokenizer.save(str(path))


def write_sentencepiece_tokenizer(markers, path):
    """As Llama 2's: spaces are written as ▁, and rare characters as bytes."""
    pieces = [f"<0x{byte:02X}>" for byte in range(256)] + list('▁{}":,a1') + ['▁"', "▁{", "▁▁"]
    merges = [("▁", '"'), ("▁", "{"), ("▁", "▁")]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    steps = [decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), *steps])
    tokenizer.add_special_tokens(TURNS + markers)
    tokenizer.save(str(path))


@dataclass
class Family:
    name: str
    tokenizer: Path
    template: Path

    @staticmethod
    def make(name, kind, data, folder):
        stem, markers = FAMILIES[name]
        path = folder / f"{name}-{kind}.json"
        if not path.exists():
            train_tokenizer(markers, kind, path)
        own = FIXTURES / "templates" / "minicpm-calls.jinja"
        return Family(name, path, data / "chat-templates" / f"{stem}.jinja" if stem else own)

    def token(self, spelling):
        return Tokenizer.from_file(str(self.tokenizer)).token_to_id(spelling)

    def ask_all(self, requests):
        """See drivers/read_reply.c. A request may have `think`, and has TOOLS by default."""
        lines = []
        for given in requests:
            request = {"tools": TOOLS} | given
            settings = {"enable_thinking": request.pop("think")} if "think" in request else {}
            chat = {"messages": [QUESTION], "tools": TOOLS, "chat_template_kwargs": settings}
            lines.append(json.dumps({"conversation": chat} | request) + "\n")
        result = subprocess.run(
            [BUILD / "tests" / "read_reply", self.tokenizer, self.template],
            input="".join(lines).encode(),
            capture_output=True,
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, result.stderr.decode(errors="replace")
        return [json.loads(line) for line in result.stdout.splitlines()]

    def ask(self, **request):
        return self.ask_all([request])[0]


def joined(answer, name):
    return "".join(text for part, text in answer["parts"] if part == name)


def calls(answer):
    """The finished calls, each a name and its arguments."""
    parts = answer["parts"]
    return [
        (parts[i - 2][1], json.loads(parts[i - 1][1]))
        for i, (part, _) in enumerate(parts)
        if part == "end"
    ]


def summary(answer):
    assert "error" not in answer, answer
    return joined(answer, "reasoning"), joined(answer, "content"), calls(answer)
