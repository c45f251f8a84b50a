"""Compares one client's token rate with that of several, and counts what a late turn prefills."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.serving.server import CHAT, Json, Server, make_parser, serve
from bench.system import BenchError, say

TURNS = 10
REPLY_TOKENS = 24  # of each turn


def token_rate(server: Server, clients: int, tokens: int, round_: int) -> float:
    """Tokens of all clients a second, on the clients' clock, with their prompts' time included."""

    def ask(client: int) -> int:
        query = f"Tell story number {round_}-{clients}-{client}."
        body = {"query": query, "temperature": 0, "max_tokens": tokens, "ignore_eos": True}
        return int(server.post(CHAT, body)["usage"]["completion_tokens"])

    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        return sum(pool.map(ask, range(clients))) / (time.perf_counter() - start)


def compare_rates(server: Server, given: argparse.Namespace) -> Json:
    alone, together = [], []
    for round_ in range(given.repeat):
        alone.append(token_rate(server, 1, given.tokens, round_))
        together.append(token_rate(server, given.clients, given.tokens, round_))
        say(f"1 client: {alone[-1]:.1f} tokens/s; {given.clients}: {together[-1]:.1f}")
    one, many = statistics.median(alone), statistics.median(together)
    return {"clients": given.clients, "alone": one, "together": many, "ratio": many / one}


def notes(server: Server, turn: int, tokens: int) -> str:
    """A message of about that many tokens."""
    text = f"Notes, part {turn}. Sum them up."
    while len(server.post("/tokenize", {"content": text})["tokens"]) < tokens:
        text += f" On day {len(text)} the falcon flew {len(text) * turn % 97} miles."
    return text


def take_turn(server: Server, messages: list[Json]) -> tuple[Json, Json]:
    """Gives the reply's message, and what it cost."""
    reply = server.post(CHAT, {"messages": messages, "temperature": 0, "max_tokens": REPLY_TOKENS})
    timings = reply["timings"]
    return reply["choices"][0]["message"], {
        "prompt_tokens": reply["usage"]["prompt_tokens"],
        "prefilled_tokens": timings["prompt_n"],
        "prefill_ms": timings["prompt_ms"],
    }


def converse(server: Server, length: int) -> list[Json]:
    """Plays all turns but the last, and gives the messages."""
    messages: list[Json] = []
    used = 0
    for turn in range(1, TURNS):
        share = length * turn // TURNS - used - REPLY_TOKENS
        messages.append({"role": "user", "content": notes(server, turn, share)})
        message, cost = take_turn(server, messages)
        messages.append(message)
        used = cost["prompt_tokens"]
        say(f"turn {turn}: {cost}")
    return messages


def last_turn(server: Server, messages: list[Json], opening: str, length: int) -> Json:
    """Each `opening` starts differently, so that one last turn cannot reuse another."""
    text = opening + notes(server, TURNS, length // TURNS - REPLY_TOKENS)
    _, cost = take_turn(server, [*messages, {"role": "user", "content": text}])
    return cost | {"message_tokens": len(server.post("/tokenize", {"content": text})["tokens"])}


def measure(given: argparse.Namespace, flags: Sequence[str]) -> Json:
    with serve(given, flags) as server:
        result = {"tokens_per_second": compare_rates(server, given)}
    with tempfile.TemporaryDirectory() as folder:
        flags = [*flags, "--state-dir", folder]
        with serve(given, flags) as server:
            messages = converse(server, given.length)
            result["last_turn"] = last_turn(server, messages, "Before. ", given.length)
        with serve(given, flags) as server:
            result["last_turn_after_restart"] = last_turn(server, messages, "After. ", given.length)
    return result


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=128, help="of each client's reply")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--length", type=int, default=3000, help="tokens of the conversation")
    try:
        print(json.dumps(measure(*parser.parse_known_args()), indent=2))
    except (BenchError, OSError) as error:
        sys.exit(f"speed: {error}")


if __name__ == "__main__":
    main()
