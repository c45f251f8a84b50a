"""The kinds of request in a mixed load: good ones, malformed ones, and clients that leave."""

import json
import random
import time
from collections.abc import Callable
from contextlib import closing

from bench.serving.server import CHAT, Json, Server

WORDS = ["falcon", "river", "why", "count", "the", "blue", "seven", "歪", "🦙", "stone", "\n"]
ODD_VALUES: list[object] = [None, True, -1, 1e308, 2**64, "", "\0", "\ud800", [], [[]], {}]
FIELDS = ["messages", "stop", "n", "tools", "logit_bias", "response_format", "seed", "top_p"]
DECISION_FIELDS = ["context", "schema", "temperature", "profile", "state", "questions"]
NAIVE_STREAM = "/api/stream-naive"
DECISION_PATHS = ["/v1/decisions", "/v1/systemone", "/api/compare", NAIVE_STREAM]
LEFT, BROKEN = "left", "broken stream"  # outcomes other than a status


class Client:
    """Each method makes one request, and gives its outcome."""

    def __init__(self, server: Server, seed: int) -> None:
        self.server = server
        self.random = random.Random(seed)
        self.conversation: list[Json] = []

    def text(self, most_words: int) -> str:
        return " ".join(self.random.choices(WORDS, k=self.random.randint(1, most_words)))

    def body(self, most_words: int = 30) -> Json:
        return {
            "messages": [{"role": "user", "content": self.text(most_words)}],
            "max_tokens": self.random.randint(1, 32),
            "seed": self.random.getrandbits(32),
            "n": self.random.choice([1, 1, 1, 3]),
            "logprobs": self.random.random() < 0.2,
            "stop": self.random.sample(WORDS, self.random.randint(0, 2)),
        }

    def decision(self) -> Json:
        """Suits every decision route. Half the schemas are new, so that their cache turns over."""
        name = self.random.choice(["topic", f"topic_{self.random.getrandbits(32)}"])
        choices = dict.fromkeys(word for word in WORDS if word.isascii() and word.strip())
        return {
            "context": self.text(30),
            "schema": {name: {"choices": choices}, "urgent": {"type": "boolean"}},
            "state": {"text": self.text(30)},
            "questions": {name: {"type": "choice", "criteria": choices}},
        }

    def send(self, body: Json | bytes, path: str = CHAT) -> str:
        return str(self.server.send("POST", path, body)[0])

    def converse(self) -> str:
        self.conversation += self.body()["messages"]
        status, text = self.server.send("POST", CHAT, self.body() | {"messages": self.conversation})
        if status == 200 and len(self.conversation) < 16:
            self.conversation.append(json.loads(text)["choices"][0]["message"])
        else:
            self.conversation = []
        return str(status)

    def stream(self) -> str:
        status, text = self.server.send("POST", CHAT, self.body() | {"stream": True})
        return BROKEN if status == 200 and not text.endswith(b"data: [DONE]\n\n") else str(status)

    def constrain(self) -> str:
        properties = {self.text(2): {"type": "string", "maxLength": self.random.randint(1, 20)}}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        format_ = {"type": "json_schema", "json_schema": {"name": "note", "schema": schema}}
        return self.send(self.body() | {"response_format": format_})

    def ban(self) -> str:
        return self.send(self.body() | {"banned_phrases": ["the", self.text(2)], "no_repeat": 3})

    def score(self) -> str:
        body = {"prompt": [self.text(20), self.text(20)], "echo": True, "logprobs": 2}
        return self.send(body | {"max_tokens": 1}, "/v1/completions")

    def translate(self) -> str:
        path, field = self.random.choice([("/v1/messages", "messages"), ("/v1/responses", "input")])
        body = {field: self.body()["messages"], "stream": self.random.random() < 0.5}
        return self.send(body | {"model": "any", "max_tokens": 16, "max_output_tokens": 16}, path)

    def decide(self) -> str:
        path = self.random.choices(DECISION_PATHS, weights=[6, 2, 1, 1])[0]
        status, text = self.server.send("POST", path, self.decision())
        is_broken = status == 200 and path == NAIVE_STREAM and b'{"type":"done"' not in text
        return BROKEN if is_broken else str(status)

    def abandon(self, body: Json, path: str) -> str:
        with closing(self.server.connect()) as connection:
            connection.request("POST", path, json.dumps(body))
            time.sleep(self.random.random() ** 2)
        return LEFT

    def leave(self) -> str:
        body = self.body(200) | {"max_tokens": 500, "stream": self.random.random() < 0.5}
        return self.abandon(body, CHAT)

    def leave_a_decision(self) -> str:
        body = self.decision() | {"context": self.text(200)}
        return self.abandon(body, self.random.choice(DECISION_PATHS))

    def spoil_a_decision(self) -> str:
        odd = {self.random.choice(DECISION_FIELDS): self.random.choice(ODD_VALUES)}
        return self.send(self.decision() | odd, self.random.choice(DECISION_PATHS[:2]))

    def leave_in_the_body(self) -> str:
        with closing(self.server.connect()) as connection:
            connection.request("POST", CHAT, b'{"messages": [', {"Content-Length": "1000"})
        return LEFT

    def spoil_a_field(self) -> str:
        return self.send(self.body() | {self.random.choice(FIELDS): self.random.choice(ODD_VALUES)})

    def spoil_the_bytes(self) -> str:
        data = bytearray(json.dumps(self.body()).encode())
        start = self.random.randrange(len(data))
        data[start : start + self.random.randint(0, 9)] = self.random.randbytes(3)
        return self.send(bytes(data))

    def pass_a_limit(self) -> str:
        return self.send(self.random.choice([b"[" * 5000, b" " * (17 << 20), b"[{}," * 200_000]))

    def look(self) -> str:
        path = self.random.choice(
            ["/", "/health", "/metrics", "/v1/models", "/api/presets", "/absent"]
        )
        return str(self.server.send("GET", path)[0])

    def kinds(self) -> list[Callable[[], str]]:
        good = [self.converse, self.stream] * 2 + [self.constrain, self.ban, self.score]
        bad = [self.spoil_a_field, self.spoil_the_bytes, self.pass_a_limit]
        leaving = [self.leave, self.leave_in_the_body]
        decisions = [self.decide, self.decide, self.spoil_a_decision, self.leave_a_decision]
        return [*good, self.translate, self.look, *bad, *leaving, *decisions]
