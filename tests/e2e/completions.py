"""Asking for completions over plain HTTP, with the checks that every reply must pass."""

import json
import os
from contextlib import contextmanager

from openai_description import validate
from tiny import CHARACTERS, CONTROL_TOKENS, make_tiny_model

CHAT, TEXT = "/v1/chat/completions", "/v1/completions"
HELLO = [{"role": "user", "content": "Hello"}]
ENDLESS = {"messages": HELLO, "ignore_eos": True}  # but for the context

WORDS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "\n\n", "歪", "🦙", "\u2028"]
PIECES = [character for character in CHARACTERS if character not in "~^`@$%&\r"] + WORDS
END = "<|end|>"


def make_model(folder, **options):
    return make_tiny_model(folder, PIECES, **options)


def ids(pieces):
    return [(CONTROL_TOKENS + PIECES).index(piece) for piece in pieces]


def script(*pieces):
    """Fields that make the tiny model say these pieces, which must all differ, and then end."""
    bias = {str(token): 100 - 7 * place for place, token in enumerate(ids([*pieces, END]))}
    return {"logit_bias": bias, "no_repeat": 1}


def _check(name, instance):
    if os.environ.get("SAKER_DATA"):
        validate(name, instance)


def _ask(server, path, fields):
    body = {"temperature": 0, "max_tokens": 24} | fields
    response = server.post(path, ({"messages": HELLO} if path == CHAT else {}) | body)
    assert response.status == 200, response.text
    return response


def chat(server, **fields):
    reply = _ask(server, CHAT, fields).json
    _check("CreateChatCompletionResponse", reply)
    return reply


def content(server, **fields):
    return chat(server, **fields)["choices"][0]["message"]["content"]


def complete(server, **fields):
    reply = _ask(server, TEXT, fields).json
    if not fields.get("echo"):  # the description forgets the nulls of a prompt's first token
        _check("CreateCompletionResponse", reply)
    return reply


def chunks(server, path=CHAT, **fields):
    *events, last = _ask(server, path, fields | {"stream": True}).events
    assert last == (None, "[DONE]")
    assert len({chunk["id"] for _, chunk in events}) == 1
    # The description has no schema for a text's chunks, whose finish_reason is mostly null.
    for _, chunk in events if path == CHAT else []:
        _check("CreateChatCompletionStreamResponse", chunk)
    return [chunk for _, chunk in events]


def _merge(whole, delta):
    """Adds strings up as clients do, so that a field that is sent twice shows."""
    for key, value in delta.items():
        if key == "tool_calls":
            calls = whole.setdefault(key, [])
            for call in map(dict, value):
                index = call.pop("index")
                calls += [{}] * (index == len(calls))
                _merge(calls[index], call)
        elif isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif value is not None:
            whole[key] = whole[key] + value if key in whole else value


def join(stream):
    """The choices that a stream's chunks add up to."""
    choices = {}
    for chunk in stream:
        for part in map(dict, chunk["choices"]):
            choice = choices.setdefault(part.pop("index"), {})
            assert "finish_reason" not in choice, "a chunk came after the last"
            _merge(choice, part)
    return [choices[index] for index in range(len(choices))]


def refusal(response, status=400):
    assert response.status == status, response.text
    _check("ErrorResponse", response.json)
    return response.json["error"]


def http_post(body, path=CHAT):
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    return head.encode() + data


@contextmanager
def pending(server, body, path=CHAT):
    """A request that is sent, and whose client leaves at the end of the block."""
    with server.connect() as connection:
        connection.sendall(http_post(body, path))
        yield connection


def read_until(connection, marker=None):
    """Reads until `marker` has come, or without one until the server closes the connection."""
    received = b""
    while not marker or marker not in received:
        try:
            block = connection.recv(65536)
        except ConnectionResetError:
            block = b""
        if not block:
            assert not marker, received[-500:]
            break
        received += block
    return received
