"""Times a preset's decision against a plain prefill, the naive mode, and llama.cpp generating under
the same schema. All have the schema's part of the prompt cached, and none counts its loading."""

import argparse
import itertools
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.decisions import prompt
from bench.serving.server import Json, Server, make_parser, serve
from bench.system import ROOT, BenchError, run, run_json

PRESETS = ("support_triage", "fraud_review", "code_security")
PARTS = ("prefill", "naive", "llama.cpp")


def text_of(server: Server, sample: str, tokens: int) -> str:
    """The sample, repeated or cut to that many tokens."""
    text = ""
    for character in itertools.cycle(sample + " "):
        if len(server.post("/tokenize", {"content": text + character})["tokens"]) > tokens:
            break
        text += character
    return text.rstrip()


def summary(runs: list[Json]) -> Json:
    times = [each["ms"] for each in runs]
    return runs[-1] | {"ms": statistics.median(times), "all_ms": [round(ms) for ms in times]}


def time_decision(server: Server, body: Json) -> Json:
    result = server.post("/v1/decisions", body)
    return {
        "ms": result["elapsed_ms"],
        "cached_tokens": result["cached_tokens"],
        "rows": result["prompt_tokens"] - result["cached_tokens"] + result["suffix_tokens"],
        "steps": result["sequential_forward_passes"],
    }


def time_naive(server: Server, body: Json) -> Json:
    result = server.post("/api/run-naive", body)
    faults = {key: len(result[key]) for key in ("missing_keys", "invalid_enums")}
    return {
        "ms": result["elapsed_ms"],
        "tokens": result["total_tokens"],
        "is_valid_json": result["is_valid_json"],
    } | faults


def time_prefill(given: argparse.Namespace, flags: list[str], rows: int) -> Json:
    """From an empty sequence, so it attends to less than a decision's rows do."""
    sizes = ["--prompt-tokens", rows, "--gen-tokens", 0, "--warm-up", rows, "--repeat", 1]
    result = run_json([given.saker, "bench", *flags, *sizes, "--json"])
    return {"ms": 1000 * rows / result["prefill_tps"]}


def time_llama_cpp(given: argparse.Namespace, flags: list[str], body: Json, scratch: Path) -> Json:
    """Counts only its own timers for the text, the reply and the sampling."""
    threads = run_json([given.saker, "info", *flags, "--json"])["threads"]
    state = scratch / "llama.state"

    def complete(text: str, *options: object) -> str:
        chat = {
            "messages": prompt.messages(body["schema"], text),
            "chat_template_kwargs": {"enable_thinking": False},
        }
        (scratch / "chat.json").write_text(json.dumps(chat))
        tokenize = [given.saker, "tokenize", *flags, "--chat", scratch / "chat.json", "--json"]
        command = [given.llama_cpp / "llama-completion", "-m", given.gguf, "-t", threads]
        command += [
            "-c",
            4096,
            "-fa",
            given.flash_attention,
            "--load-mode",
            "none",
            "--temp",
            0,
            "--perf",
        ]
        command += ["-no-cnv", "--no-escape", "--prompt-cache", state, *options]
        return run([*command, "-p", run_json(tokenize)["text"]]).stderr

    if not state.exists():
        complete("", "-n", 1)
    schema = json.dumps(prompt.json_schema(body["schema"]))
    log = complete(body["context"], "--prompt-cache-ro", "--json-schema", schema)
    timers = re.findall(r"(sampling|prompt eval|eval) time = +([\d.]+) ms(?: / +(\d+))?", log)
    if len(timers) != 3:
        raise BenchError("llama-completion did not print its three timers")
    counts = {name: count for name, _, count in timers}
    return {
        "ms": sum(float(ms) for _, ms, _ in timers),
        "timers": {name: float(ms) for name, ms, _ in timers},
        "prompt_tokens": int(counts["prompt eval"]),
        "tokens": int(counts["eval"]) + 1,
    }


def measure(name: str, given: argparse.Namespace, flags: list[str], scratch: Path) -> None:
    preset = json.loads((ROOT / "app" / "presets" / f"{name}.json").read_text())
    with serve(given, flags) as server:
        server.post("/v1/decisions", {"schema": preset["schema"], "context": "Hello."})
        for tokens in given.tokens:
            text = text_of(server, preset["context"], tokens)
            body = {"schema": preset["schema"], "context": text}
            decisions, prefills = [], []
            for _ in range(given.repeat):  # in turn, since a machine's speed drifts
                decisions.append(time_decision(server, body))
                if "prefill" in given.against:
                    prefills.append(time_prefill(given, flags, decisions[-1]["rows"]))
            decision = summary(decisions)
            others = {"prefill": summary(prefills)} if prefills else {}
            if "naive" in given.against:
                others["naive"] = time_naive(server, body)
            if "llama.cpp" in given.against and given.llama_cpp:
                others["llama.cpp"] = time_llama_cpp(given, flags, body, scratch)
            for other in others.values():
                other["over_decision"] = other["ms"] / decision["ms"]
            row = {"preset": name, "text_tokens": tokens, "decision": decision} | others
            print(json.dumps(row), flush=True)


def main(arguments: Sequence[str]) -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--presets", nargs="+", default=PRESETS)
    parser.add_argument("--tokens", nargs="+", type=int, default=[32, 256], help="of the text")
    parser.add_argument("--against", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--repeat", type=int, default=5, help="of the decision and the prefill")
    parser.add_argument("--llama-cpp", type=Path, help="the folder of llama-completion")
    parser.add_argument("--gguf", type=Path, help="the same model, for llama.cpp")
    parser.add_argument("--flash-attention", choices=("on", "off"), default="off", help="its -fa")
    given, flags = parser.parse_known_args(arguments)
    if bool(given.llama_cpp) != bool(given.gguf):
        parser.error("--llama-cpp and --gguf go together")
    for name in given.presets:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, given, flags, Path(scratch))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchError as error:
        sys.exit(str(error))
