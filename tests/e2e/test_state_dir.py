"""`saker serve`'s cache of conversations: in little memory, and across restarts."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import Server, wait_until
from tiny import make_tiny_model

OPENING = "A first message, which is long enough to fill two pages of state. " * 2
SCHEMA = {
    "type": "object",
    "properties": {"a rather long name": {"type": "string", "minLength": 70, "maxLength": 90}},
    "required": ["a rather long name"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("state") / "tiny")


def ask(server, messages, **fields):
    """Returns the reply's text and its usage."""
    body = {"messages": messages, "max_tokens": 8, "seed": 1} | fields
    response = server.post("/v1/chat/completions", body)
    assert response.status == 200, response.text
    return response.json["choices"][0]["message"]["content"], response.json["usage"]


def cached(usage):
    return usage["prompt_tokens_details"]["cached_tokens"]


def user(text):
    return {"role": "user", "content": text}


def first_turn(server):
    """Returns the messages of the second turn, and the first's prompt tokens."""
    text, usage = ask(server, [user(OPENING)])
    messages = [user(OPENING), {"role": "assistant", "content": text}, user("Go on.")]
    return messages, usage["prompt_tokens"]


def test_a_restart_changes_nothing(tiny, tmp_path):
    with Server(tiny) as server:
        messages, length = first_turn(server)
        uninterrupted = ask(server, messages)
    with Server(tiny, "--state-dir", tmp_path) as server:
        first_turn(server)
    with Server(tiny, "--state-dir", tmp_path) as server:
        assert ask(server, messages) == uninterrupted
    assert cached(uninterrupted[1]) >= length


def test_what_was_written_survives_a_kill(tiny, tmp_path):
    killed = Server(tiny, "--state-dir", tmp_path)
    try:
        messages, length = first_turn(killed)
        wait_until(lambda: list(tmp_path.glob("*/*.record")))
    finally:
        killed.process.kill()
        killed.process.wait()
    with Server(tiny, "--state-dir", tmp_path) as server:
        assert cached(ask(server, messages)[1]) >= length


def test_other_settings_leave_the_state_alone(tiny, tmp_path):
    with Server(tiny, "--state-dir", tmp_path) as server:
        messages, length = first_turn(server)
    with Server(tiny, "--state-dir", tmp_path, "--kv-bits", 8) as server:
        assert cached(ask(server, messages)[1]) == 0
        assert "another model" in server.log
    with Server(tiny, "--state-dir", tmp_path) as server:
        assert cached(ask(server, messages)[1]) >= length


def test_replies_that_rewind_or_are_forced_can_be_paused(tiny):
    endless = {"max_tokens": 250, "logit_bias": {"2": -100}}
    rules = [
        {"banned_phrases": [a + b for a in "aeiouAM,'" for b in "abcdefghijklmnopqrstuvwxyz"]},
        {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "x", "schema": SCHEMA},
            }
        },
    ]

    def replies(server, seed):
        body = {"messages": [user(f"{seed}")], "seed": seed, "n": 4} | endless | rules[seed % 2]
        return server.post("/v1/chat/completions", body).json["choices"]

    with Server(tiny) as server:
        unhindered = [replies(server, seed) for seed in range(4)]
    with Server(tiny, "--cache-memory", "200K") as server, ThreadPoolExecutor(4) as clients:
        assert list(clients.map(lambda seed: replies(server, seed), range(4))) == unhindered
        assert server.metric("saker_preemptions_total") > 0
