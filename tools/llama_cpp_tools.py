"""Making GGUF files with llama.cpp's own tools, which the environment names:

LLAMA_CONVERT    the path of convert_hf_to_gguf.py
LLAMA_QUANTIZE   the path of llama-quantize
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        raise RuntimeError(result.stderr[-2000:])


def convert(folder: Path, file: Path, kind: str = "f32") -> None:
    run(sys.executable, os.environ["LLAMA_CONVERT"], folder, "--outfile", file, "--outtype", kind)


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
