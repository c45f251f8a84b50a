"""Keeps a server under mixed load, and reports failures and its resident memory over time."""

import argparse
import http.client
import json
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bench.serving.load import BROKEN, Client
from bench.serving.server import Json, Server, make_parser, serve
from bench.system import BenchError, say

SAMPLES = 20
NO_ANSWER = "no answer"


def keep_asking(server: Server, seed: int, end: float) -> Counter[str]:
    client = Client(server, seed)
    outcomes: Counter[str] = Counter()
    while time.monotonic() < end and server.process.poll() is None:
        try:
            outcomes[client.random.choice(client.kinds())()] += 1
        except (OSError, http.client.HTTPException) as error:
            say(f"no answer: {error!r}")
            outcomes[NO_ANSWER] += 1
    return outcomes


def sample_memory(server: Server, start: float, seconds: float) -> list[Json]:
    samples = []
    for count in range(1, SAMPLES + 1):
        time.sleep(max(0, start + seconds * count / SAMPLES - time.monotonic()))
        if server.process.poll() is not None:
            break
        sample = {
            "seconds": round(time.monotonic() - start),
            "resident_mb": round(server.resident_bytes() / 1e6, 1),
            "cache_mb": round(server.metric("saker_cache_memory_bytes") / 1e6, 1),
        }
        say(json.dumps(sample))
        samples.append(sample)
    return samples


def soak(server: Server, given: argparse.Namespace) -> Json:
    start, seconds = time.monotonic(), given.minutes * 60
    with ThreadPoolExecutor(given.clients) as pool:
        clients = [
            pool.submit(keep_asking, server, seed, start + seconds) for seed in range(given.clients)
        ]
        memory = sample_memory(server, start, seconds)
        outcomes = sum((client.result() for client in clients), Counter[str]())
    crashed = server.process.poll() is not None
    return {
        "crashed": crashed,
        # The server's own count includes the clients that had left.
        "5xx": None if crashed else server.metric('saker_responses_total{status="5xx"}'),
        "unanswered": outcomes[NO_ANSWER] + outcomes[BROKEN],
        "outcomes": dict(sorted(outcomes.items())),
        "memory": memory,
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=8)
    given, flags = parser.parse_known_args()
    try:
        # A cache that fills early, so that growth after that is a leak.
        with serve(given, ["--cache-memory", "512M", *flags]) as server:
            report = soak(server, given)
            print(json.dumps(report, indent=2))
    except (BenchError, OSError) as error:
        sys.exit(f"soak: {error}")
    if report["5xx"] or report["unanswered"]:
        sys.exit(f"soak: some requests failed; see {given.log}")


if __name__ == "__main__":
    main()
