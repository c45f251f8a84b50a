"""What the tests of the three wire formats share."""

import json
from typing import Literal

from pydantic import BaseModel
from tiny import CHARACTERS, CONTROL_TOKENS, make_tiny_model

KEY = "open-sesame"
CONTEXT = 2048
QUESTION = "What is the weather in Paris?"
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": ["Paris", "Rome"]}},
    "required": ["city"],
    "additionalProperties": False,
}


def spell_call(name, **arguments):
    return f"\n<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


# Whole pieces of a reply, each of which is one token of the scripted model.
PIECES = {
    "thought": "<think>\nHm 🦙\n</think>\n\n",
    "text": "Let me see.",
    "call": spell_call("weather", city="Paris"),
    "grouped call": spell_call("maps__find"),
    "custom call": spell_call("patch", input='a\n"b'),
    "half a call": '<tool_call>\n{"name": "weather", "arguments": {"city": "Ro',
    "half a name": '\n<tool_call>\n{"name": "wea',
    "vast call": spell_call("count", n=1 - 10**19),
}

# A turn of an agent as OpenAI's chat takes it. Each format's tests say the same in its own terms.
AGENT_CHAT = {
    "tools": [
        {
            "type": "function",
            "function": {"name": "weather", "description": "Today's", "parameters": PARAMETERS},
        }
    ],
    "messages": [
        {"role": "system", "content": "Be brief.\n\nUse tools."},
        {"role": "user", "content": "Context.\n\nParis and Rome?"},
        {
            "role": "assistant",
            "reasoning_content": "Two calls.",
            "content": "Looking.",
            "tool_calls": [
                {
                    "id": city,
                    "type": "function",
                    "function": {"name": "weather", "arguments": json.dumps({"city": city})},
                }
                for city in ("Paris", "Rome")
            ],
        },
        {"role": "tool", "tool_call_id": "Paris", "content": "Rain <|end|>"},
        {"role": "tool", "tool_call_id": "Rome", "content": "The call failed.\n\nNo data"},
        {"role": "system", "content": "Time is short."},
    ],
}


# With this ban, a reply under this schema fails only once it is under way.
DEAD_END = {"type": "json_schema", "name": "end", "schema": {"const": "x"}}
BAN = {"banned_phrases": ["x"]}


class Capital(BaseModel):
    city: Literal["Paris", "Rome"]
    large: bool


def token_of(piece):
    return len(CONTROL_TOKENS) + list(PIECES).index(piece)


def script(*names):
    """The fields that make the scripted model say these pieces, and then end."""
    tokens = [token_of(name) for name in names]
    tokens.append(CONTROL_TOKENS.index("<|end|>"))
    biases = {str(token): 100 - 12 * place for place, token in enumerate(tokens)}
    return {"logit_bias": biases, "no_repeat": 1, "temperature": 0}


def cache_agent_chat(server):
    """Returns the length of AGENT_CHAT's prompt. Only the same tokens find it in the cache."""
    reply = server.post("/v1/chat/completions", AGENT_CHAT | {"max_tokens": 1})
    return reply.json["usage"]["prompt_tokens"]


def spoiled(value):
    """Yields copies of a JSON value, in each of which one member or item has been replaced."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for replacement in [None, 1, "\0", [], {}, *spoiled(value[key])]:
                copy = value.copy()
                copy[key] = replacement
                yield copy


def make_scripted_model(folder, data):
    """A tiny model with Qwen3's template, and so with reasoning and tools."""
    template = (data / "chat-templates" / "Qwen-Qwen3-0.6B.jinja").read_text()
    characters = [character for character in CHARACTERS if character not in "\t\r~^`$@%"]
    make_tiny_model(folder, [*PIECES.values(), *characters], template)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": CONTEXT}))
    return folder
