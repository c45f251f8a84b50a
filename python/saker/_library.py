"""The C library, declared from its own headers so that no struct is written twice."""

import json
import os
import re
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import cffi

from saker import errors
from saker._files import HEADERS, LIBRARY

# Indexed by saker_status.
ERRORS = {
    1: errors.ArgumentError,
    2: errors.OutOfMemoryError,
    3: errors.FileError,
    4: errors.FormatError,
    5: errors.UnsupportedError,
    6: errors.LimitError,
}

ffi: Any = cffi.FFI()


def declarations(header: str, seen: set[str]) -> str:
    """A header after those that it includes, without what only a preprocessor understands."""
    if header in seen:
        return ""
    seen.add(header)
    text = (HEADERS / header).read_text(encoding="utf-8")
    before = [declarations(name, seen) for name in re.findall(r'#include "(.+)"', text)]
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    return "".join(before) + re.sub(r"^#.*|SAKER_API", "", text, flags=re.MULTILINE)


@cache
def library() -> Any:
    """Loaded at its first use, so that the command does not wait for it. Calls release the GIL."""
    ffi.cdef(declarations("saker/saker.h", set()))
    return ffi.dlopen(str(LIBRARY))


def exception(error: Any) -> errors.Error:
    message = ffi.string(error.message).decode(errors="replace")
    return ERRORS.get(error.status, errors.Error)(message)


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last parameter is a saker_error, and raises that."""
    error = ffi.new("saker_error *")
    if function(*arguments, error):
        raise exception(error)


def c_string(name: str, text: str | os.PathLike[str]) -> Any:
    data = os.fsencode(text)
    if b"\0" in data:
        raise errors.ArgumentError(f"{name} holds a NUL")
    return ffi.new("char[]", data)


def utf8(text: str) -> tuple[bytes, int]:
    """The arguments for a text and its length."""
    data = text.encode()
    return data, len(data)


def to_json(value: object) -> tuple[bytes, int]:
    return utf8(json.dumps(value, ensure_ascii=False, allow_nan=False))


def text_at(pointer: Any, length: int) -> str:
    return str(ffi.buffer(pointer, length), "utf-8") if length else ""


class Struct:
    """A struct that starts with its size. It keeps alive what its fields point to."""

    def __init__(self, kind: str, **fields: object) -> None:
        self.pointer = ffi.new(f"{kind} *", {"size": ffi.sizeof(kind)})
        self._kept: list[object] = []
        self.set(**fields)

    def set(self, **fields: object) -> None:
        """None leaves a field at its default."""
        for name, value in fields.items():
            if isinstance(value, str | os.PathLike):
                value = c_string(name, value)
            self._kept.append(value)
            try:
                if value is not None:
                    setattr(self.pointer, name, value)
            except (TypeError, OverflowError) as error:
                raise errors.ArgumentError(f"{name}: {error}") from None

    def set_strings(self, name: str, count_name: str, texts: list[str]) -> None:
        strings = [c_string(name, text) for text in texts]
        self._kept.append(strings)
        self.set(**{name: ffi.new("char *[]", strings), count_name: len(strings)})


class Handle:
    """An opaque object of the library, which is freed with this and before what it `borrows`."""

    def __init__(
        self, kind: str, create: Callable[..., int], *arguments: object, borrows: object = None
    ) -> None:
        made = ffi.new(f"{kind} **")
        call(create, *arguments, made)
        self.pointer = made[0]
        # Unlike __del__, this keeps the order in a cycle. At exit a thread may still use it.
        free = getattr(library(), f"{kind}_free")
        weakref.finalize(self, lambda _: free(made[0]), borrows).atexit = False
