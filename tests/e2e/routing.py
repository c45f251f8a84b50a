"""Experts that even the tiny random model can route to: by the letters that a text is made of."""

import json

from profiles import LETTERS, as_lines, make_rows
from support import FIXTURES, saker
from tiny import make_tiny_model

ADAPTER = FIXTURES / "adapters" / "llama"
LOW, MIDDLE, HIGH = "abcabcde...", "ijkijkjl...", "qrsqrsts..."
CHAT = "/v1/chat/completions"


class Panel:
    """A folder with a model, and a profile that routes to the experts low, middle and high."""

    def __init__(self, folder):
        self.folder, self.model = folder, make_tiny_model(folder / "model")
        self.experts = {name: {"description": f"Letters like {LETTERS[name]}"} for name in LETTERS}
        self.flags = "--model", self.model, "--threads", 1, "--schema", self.write()
        rows = [{**row, "topic": row["letters"]} for row in make_rows(90)]
        files = "--examples", "-", "--out", folder / "router.profile"
        saker("fit", "decisions", *self.flags, *files, "--baseline", 0, stdin=as_lines(rows))

    def write(self, default="middle", router=None, **experts):
        """`experts` are settings to add to those of each name."""
        merged = {
            name: self.experts.get(name, {"description": name}) | experts.get(name, {})
            for name in self.experts | experts
        }
        router = {"profile": "router.profile"} if router is None else router
        path = self.folder / "experts.json"
        path.write_text(json.dumps({"router": router, "default": default, "experts": merged}))
        return path


def conversation(*questions):
    turns = [[("user", question), ("assistant", "ok")] for question in questions]
    return [{"role": role, "content": text} for turn in turns for role, text in turn][:-1]


def ask(server, *questions, **fields):
    body = {"messages": conversation(*questions), "max_tokens": 8, "temperature": 0}
    response = server.post(CHAT, body | {"logprobs": True, "ignore_eos": True} | fields)
    assert response.status == 200, response.text
    return response.json


def route(server, *questions, **fields):
    report = ask(server, *questions, max_tokens=1, **fields)["x_rushd"]
    return report["expert"], report["route"]
