"""The curve of early exit: layers skipped against quality and speed, with and without a predictor.

python3 -m bench.early_exit fit FOLDER --text FILE [--others FILE...] [flags of `saker fit skip`]
python3 -m bench.early_exit time FOLDER [flags of `saker run`]

`fit` leaves predictors and their figures in FOLDER, and `time` reads them there.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bench.speculation import PROMPTS, rate
from bench.system import ROOT, BenchError, cpu_name, run_json, say

Figures = dict[str, Any]

WINDOW = 256  # tokens, as `saker fit skip` cuts them
OWN_WINDOWS = 8
HELD_OUT_CHARACTERS = 200_000  # at the end of the text
MEASURES = ("nci", "fidelity")
ALWAYS = ["--nci-threshold", "-2", "--fidelity-threshold", "-2"]


def saker(given: argparse.Namespace, *arguments: object, text: str = "") -> list[Figures]:
    command = [given.saker, *map(str, arguments), "--json"]
    result = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise BenchError(f"saker {arguments[0]} failed")
    return [json.loads(line) for line in result.stdout.splitlines()]


def fill_window(given: argparse.Namespace, held: str, source: str, windows: int) -> str:
    """Adds as much of `source` to `held` as makes it that many windows long."""
    short, enough = 0, min(len(source), 16 * WINDOW)
    while enough - short > 1:
        middle = (short + enough) // 2
        ids = saker(given, "tokenize", "--model", given.model, text=held + source[:middle])[0][
            "ids"
        ]
        short, enough = (short, middle) if len(ids) >= windows * WINDOW else (middle, enough)
    return held + source[:enough]


def split_text(given: argparse.Namespace) -> tuple[str, str]:
    """The held-out text has windows from the end of the text, and then one from each other file."""
    text = given.text.read_text()
    cut = max(len(text) - HELD_OUT_CHARACTERS, len(text) // 2)
    sources = [text[cut + (len(text) - cut) * i // OWN_WINDOWS :] for i in range(OWN_WINDOWS)]
    sources += [other[len(other) // 2 :] for other in map(Path.read_text, given.others)]
    held = ""
    for index, source in enumerate(sources):
        held = fill_window(given, held, source, index + 1)
    return text[:cut], held


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(row(*head), "|---" * len(head) + "|", *(row(*cells) for cells in rows), "", sep="\n")


def name(fit: Figures) -> str:
    return f"{fit['skipped_layers']} ({fit['skipped_layers'] / fit['layers']:.0%})"


def quality_cells(fit: Figures, part: slice) -> list[str]:
    cells = [name(fit), f"{fit['exit_layer']} to {fit['skip_to']}"]
    for key, style in ("kl", ".2f"), ("top1_agreement", ".1%"), ("nci", ".3f"), ("fidelity", ".3f"):
        means = (
            statistics.mean(window[key] for window in side["windows"][part])
            for side in (fit, fit["without_predictor"])
        )
        cells.append(" / ".join(format(mean, style) for mean in means))
    return cells


def ranks(values: Sequence[float]) -> list[float]:
    return [sum((other < value) + (other == value) / 2 for other in values) for value in values]


def rank_correlation(windows: Sequence[Figures], measure: str) -> float:
    agreements = [window["top1_agreement"] for window in windows]
    return statistics.correlation(ranks([window[measure] for window in windows]), ranks(agreements))


def print_prediction(fits: Sequence[Figures]) -> None:
    fitted = [fit["windows"] for fit in fits]
    bare = [fit["without_predictor"]["windows"] for fit in fits]
    everything = [window for windows in fitted + bare for window in windows]
    groups = {
        "all": [everything],
        "with a predictor": [[window for windows in fitted for window in windows]],
        "of one predictor (mean)": fitted,
    }
    print_table(
        ["Rank correlation with top-1, over windows", "NCI", "Fidelity"],
        (
            [label]
            + [
                f"{statistics.mean(rank_correlation(some, measure) for some in sets):.2f}"
                for measure in MEASURES
            ]
            for label, sets in groups.items()
        ),
    )
    gates = [("nci", 0.6), ("nci", 0.99), ("fidelity", 0.8), ("fidelity", 0.9)]
    rows = []
    for measure, threshold in gates:
        passed = [window["top1_agreement"] for window in everything if window[measure] > threshold]
        failed = [window["top1_agreement"] for window in everything if window[measure] <= threshold]
        figures = [f"{statistics.mean(some):.0%}" if some else "" for some in (passed, failed)]
        rows.append([f"{measure} > {threshold}", f"{len(passed)} of {len(everything)}", *figures])
    print_table(["Gate", "Windows that pass", "Their mean top-1", "That of the rest"], rows)


def fit_predictors(given: argparse.Namespace, flags: Sequence[str]) -> None:
    text, held_out = split_text(given)
    given.folder.mkdir(parents=True, exist_ok=True)
    (given.folder / "held-out.txt").write_text(held_out)
    fits = saker(
        given,
        *("fit", "skip", "--model", given.model, "--text", "-", "--layers", given.layers),
        *("--held-out", given.folder / "held-out.txt"),
        *("--windows", OWN_WINDOWS + len(given.others)),
        *("--out", given.folder / "skip-{}.safetensors", *flags),
        text=text,
    )
    (given.folder / "fits.json").write_text(json.dumps(fits))
    print_quality(fits)


def print_quality(fits: Sequence[Figures]) -> None:
    print(f"Trained on {fits[0]['training_tokens']} tokens; with the predictor / without one.\n")
    for part in slice(OWN_WINDOWS), slice(OWN_WINDOWS, None):
        if fits[0]["windows"][part]:
            head = ["Layers skipped", "Span", "KL", "Top-1", "NCI", "Fidelity"]
            print_table(head, (quality_cells(fit, part) for fit in fits))
    print_prediction(fits)


def time_replies(given: argparse.Namespace, flags: Sequence[str]) -> None:
    """Each span is timed between two plain replies, so that a drift of the machine cancels."""
    fits = json.loads((given.folder / "fits.json").read_text())
    command = [given.saker, "run", "--json", "--model", given.model, "--ignore-eos", *flags]
    command += ["--max-tokens", given.tokens, "--prompt", PROMPTS["prose"]]
    plain = [run_json(command)]
    rows = []
    for fit in fits:
        skipping = [*command, "--skip", given.folder / Path(fit["path"]).name, *ALWAYS]
        gains: dict[str, list[float]] = {"lossy": [], "verified": []}
        for _ in range(given.rounds):
            replies = {mode: run_json([*skipping, "--skip-mode", mode]) for mode in gains}
            plain.append(run_json(command))
            if replies["verified"]["tokens"] != plain[-1]["tokens"]:
                raise BenchError(f"the verified reply differs with {name(fit)} layers skipped")
            for mode, reply in replies.items():
                gains[mode].append(rate(reply) / statistics.mean(map(rate, plain[-2:])))
        cells = [
            f"{statistics.median(g):.2f}x ({min(g):.2f} to {max(g):.2f})" for g in gains.values()
        ]
        drafts = f"{replies['verified']['accepted']} of {replies['verified']['drafted']}"
        rows.append([name(fit), f"{1 / fit['step_share']:.2f}x", *cells, drafts])
        say(row(*rows[-1]))
    print(f"{cpu_name()}; plain: {statistics.median(map(rate, plain)):.1f} tokens/s\n")
    print_table(["Layers skipped", "By bytes read", "Lossy", "Verified", "Drafts accepted"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("stage", choices=["fit", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--saker", type=Path, default=ROOT / "build" / "saker")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--text", type=Path, help="to train on, but for its end")
    parser.add_argument("--others", type=Path, nargs="+", default=[], help="texts of other kinds")
    parser.add_argument("--layers", default="3,5,8,13,21", help="how many to skip")
    parser.add_argument("--tokens", type=int, default=96, help="of a timed reply")
    parser.add_argument("--rounds", type=int, default=3)
    given, flags = parser.parse_known_args()
    if given.stage == "fit" and not given.text:
        parser.error("fit needs --text")
    if given.rounds < 1 or given.tokens < 2:
        parser.error("a rate needs a round, and two tokens")
    try:
        (fit_predictors if given.stage == "fit" else time_replies)(given, flags)
    except (BenchError, OSError) as error:
        sys.exit(f"early_exit: {error}")


if __name__ == "__main__":
    main()
