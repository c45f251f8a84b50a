"""The command line."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path

from bench.models import FILES, TITLES
from bench.plan import SECTIONS, SPEED_SECTIONS
from bench.system import ROOT


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def path(text: str) -> Path:
    """Links are kept: an environment's Python is one."""
    return Path(text).absolute()


def models(text: str) -> list[str]:
    if not re.fullmatch(r"\w[\w.-]*(,\w[\w.-]*)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of plain names")
    return text.split(",")


def sections(text: str) -> list[str]:
    if unknown := set(text.split(",")) - SECTIONS.keys():
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of {', '.join(SECTIONS)}")
    return text.split(",")


def existing_file(text: str) -> tuple[str, Path]:
    name, _, place = text.partition("=")
    if name not in FILES or not place:
        raise argparse.ArgumentTypeError(f"expected NAME=PATH, with one of {', '.join(FILES)}")
    return name, Path(place)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measures Saker, its peers and the machine; see docs/performance.md.",
    )

    def add(
        flag: str, metavar: str, kind: Callable[[str], object], default: object, meaning: str
    ) -> None:
        shown = f" ({default})" if isinstance(default, str) else ""
        parser.add_argument(flag, metavar=metavar, type=kind, default=default, help=meaning + shown)

    add("--llama-cpp", "FOLDER", path, None, "the binaries of llama.cpp")
    add("--ik-llama-cpp", "FOLDER", path, None, "the binaries of ik_llama.cpp")
    add("--openvino", "PYTHON", path, None, "a Python that has openvino-genai")
    add("--models", "LIST", models, ",".join(TITLES), "any other name needs --use checkpoint=")
    add("--sections", "LIST", sections, ",".join(SPEED_SECTIONS), "also: quality, scaling")
    add("--rounds", "N", positive, "9", "rounds of the short rows")
    add("--long-rounds", "N", positive, "3", "rounds of the long prompt")
    add("--minutes", "N", float, math.inf, "start no further round of a section after this")
    add("--pause", "SECONDS", float, "4", "after a peer has decoded, while its memory is returned")
    add("--threads", "N", positive, "2", "for every engine, and for the limits")
    add("--prompt-tokens", "N", positive, "512", "the short prompt")
    add("--long-tokens", "N", positive, "4096", "the long prompt")
    add("--steps", "N", positive, "32", "to decode; half at depth, a quarter for 8 sequences")
    add("--windows", "N", positive, "16", "of 512 tokens, for quality")
    add("--read-mebibytes", "N", positive, "1024", "memory read to find the bandwidth")
    add("--build", "FOLDER", path, ROOT / "build", "Saker's build folder (build)")
    add("--work", "FOLDER", path, None, "for the models' files (BUILD/benchmark)")
    add("--results", "FOLDER", path, None, "for raw samples and trials (BUILD/benchmark)")
    add("--page", "FILE", path, ROOT / "docs" / "performance.md", "the page to write the tables in")
    parser.add_argument(
        "--use",
        metavar="NAME=PATH",
        type=existing_file,
        action="append",
        default=[],
        help=f"link an existing file of the model; one of {', '.join(FILES)}",
    )
    parser.add_argument("--new-trials", action="store_true", help="forget the peers' settings")
    parser.add_argument("--prepare", action="store_true", help="only make the peers' model files")
    options = parser.parse_args()
    if options.use and len(options.models) != 1:
        parser.error("--use needs --models with one name")
    options.work = options.work or options.build / "benchmark"
    options.results = options.results or options.build / "benchmark"
    return options
