"""Saker runs open language models on this machine.

>>> model = saker.load("HuggingFaceTB/SmolLM2-360M-Instruct", bits=4)
>>> print(model.generate("Name three rivers.").text)
"""

from saker.decisions import Decider, Decision
from saker.errors import (
    ArgumentError,
    Error,
    FileError,
    FormatError,
    LimitError,
    OutOfMemoryError,
    UnsupportedError,
)
from saker.model import Model, load
from saker.replies import Options, Reply, Stream, ToolCall

__all__ = [
    "ArgumentError",
    "Decider",
    "Decision",
    "Error",
    "FileError",
    "FormatError",
    "LimitError",
    "Model",
    "Options",
    "OutOfMemoryError",
    "Reply",
    "Stream",
    "ToolCall",
    "UnsupportedError",
    "load",
]
