"""Long calls run on a thread of their own, so that the caller's can take Ctrl-C."""

import queue
import threading
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from saker._library import ffi, library

Result = TypeVar("Result")


class Task(Generic[Result]):
    """One run of `work`, which gives the library `cancel_fields` and may `emit` text."""

    def __init__(self, work: Callable[["Task[Result]"], Result]) -> None:
        self._work = work
        self._cancelled = ffi.new("bool *")
        self._pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._failure: BaseException | None = None
        self.result: Result

    @property
    def cancel_fields(self) -> dict[str, object]:
        return {"cancel": library().saker_flag_is_set, "user": self._cancelled}

    def emit(self, piece: str) -> None:
        self._pieces.put(piece)

    def callback(self, signature: str, function: Callable[..., object]) -> Any:
        """An exception in `function` ends the work, and is raised to the caller."""
        return ffi.callback(signature, function, onerror=lambda _, error, __: self._fail(error))

    def pieces(self) -> Generator[str, None, None]:
        """Starts the work. Closing this, as an exception does, cancels it and waits for that."""
        thread = threading.Thread(target=self._run, name="saker", daemon=True)
        try:
            thread.start()
            yield from iter(self._pieces.get, None)
        finally:
            library().saker_flag_set(self._cancelled)
            if thread.is_alive():
                thread.join()
        if self._failure:
            raise self._failure

    def run(self) -> Result:
        for _ in self.pieces():
            pass
        return self.result

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        library().saker_flag_set(self._cancelled)

    def _run(self) -> None:
        try:
            self.result = self._work(self)
        except BaseException as error:
            self._fail(error)
        finally:
            self._pieces.put(None)
