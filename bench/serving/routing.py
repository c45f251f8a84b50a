"""Routes CLINC's test queries to ten experts, one for each domain, and times the router.

    python -m bench.decisions.labelled --work runs --tasks clinc --baseline 0 -- --bits 4
    python -m bench.serving.routing --profile runs/clinc/profile --bits 4

A query is sent as a chat, which is routed and prefilled. With --timed it is also sent as a bare
prompt without a template, which is the least that prefilling it can cost.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from bench.decisions import data
from bench.serving.server import CHAT, Json, Server, make_parser, serve


def write_experts(task: data.Task, given: argparse.Namespace, path: Path) -> None:
    router = {"profile": str(given.profile.resolve()), "min_confidence": given.min_confidence}
    names = task.schema["domain"]["choices"]
    experts = {name: {"description": name, "model": given.expert_model} for name in names}
    path.write_text(json.dumps({"router": router, "experts": experts}), encoding="utf-8")


def measure(server: Server, row: data.Row, timed: bool) -> Json:
    reply = server.post(CHAT, {"query": row["context"], "max_tokens": 1})
    report = reply["x_rushd"]
    figures = {
        "right": report["expert"] == row["domain"],
        "by_default": report["route"] == "default",
    }
    if timed:
        bare = server.post("/v1/completions", {"prompt": row["context"], "max_tokens": 1})
        figures |= {
            "router_ms": report["router_ms"],
            "chat_prefill_ms": reply["timings"]["prompt_ms"],
            "bare_prefill_ms": bare["timings"]["prompt_ms"],
            "router_is_cheaper": report["router_ms"] <= bare["timings"]["prompt_ms"],
        }
    return figures


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--profile", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--min-confidence", type=float, default=0.4)
    parser.add_argument("--expert-model", help="a small one to answer with, which saves time")
    parser.add_argument("--timed", action="store_true")
    given, flags = parser.parse_known_args()
    task = data.load("clinc")
    with tempfile.TemporaryDirectory() as folder:
        experts = Path(folder) / "experts.json"
        write_experts(task, given, experts)
        with serve(given, [*flags, "--experts", str(experts)]) as server:
            rows = [measure(server, row, given.timed) for row in task.test[: given.rows]]
    means = {key: round(statistics.fmean(row[key] for row in rows), 4) for key in rows[0]}
    print(json.dumps({"rows": len(rows), **means}))


if __name__ == "__main__":
    main()
