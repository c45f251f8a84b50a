"""Making GGUF files with llama.cpp's own tools, which the environment names:

LLAMA_CONVERT    the path of convert_hf_to_gguf.py
LLAMA_QUANTIZE   the path of llama-quantize
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

# Runs the converter, which is the first argument, so that it writes no vocabulary.
WITHOUT_VOCABULARY = """
import os, runpy, sys
del sys.argv[0]
folder = os.path.dirname(sys.argv[0])
sys.path[:0] = [folder, os.path.join(folder, "gguf-py")]
from conversion.base import TextModel
TextModel.set_vocab = TextModel._set_vocab_none
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        raise RuntimeError(result.stderr[-2000:])


def convert(folder: Path, file: Path, kind: str = "f32", vocabulary: bool = True) -> None:
    """Some families need a BPE vocabulary that the converter knows, so a tiny one gets none."""
    python = [sys.executable] if vocabulary else [sys.executable, "-c", WITHOUT_VOCABULARY]
    run(*python, os.environ["LLAMA_CONVERT"], folder, "--outfile", file, "--outtype", kind)


def quantize(
    source: Path, file: Path, kind: str, overrides: Mapping[str, str] | None = None
) -> None:
    """`overrides` gives single tensors other types."""
    flags = [
        word
        for name, own_kind in (overrides or {}).items()
        for word in ("--tensor-type", f"{name}={own_kind}")
    ]
    run(os.environ["LLAMA_QUANTIZE"], *flags, source, file, kind, "1")
