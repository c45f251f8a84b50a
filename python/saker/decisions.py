"""Typed questions about a text, or about each row of a table."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from saker._library import Handle, Struct, c_string, call, exception, ffi, library, to_json
from saker._task import Task
from saker.errors import ArgumentError, Error
from saker.replies import Schema, json_schema_of

Value = TypeVar("Value")
Frame = TypeVar("Frame")

BATCH_TEXTS = 32


@dataclass(frozen=True)
class Decision(Generic[Value]):
    value: Value  # an instance of the Pydantic model, or else a dict of the answers
    probabilities: dict[str, float]  # of each field's answer
    report: dict[str, Any]  # all that `saker decide --json` gives


class Decider(Generic[Value]):
    """A schema that is compiled for a model, whose part of the prompt is computed once."""

    def __init__(
        self, model: Handle, schema: Schema, profile: str | os.PathLike[str] | None
    ) -> None:
        lib, self._schema = library(), schema
        parsed = Handle("saker_schema", lib.saker_schema_parse, *to_json(json_schema_of(schema)))
        fields = range(lib.saker_schema_field_count(parsed.pointer))
        names = (lib.saker_schema_field(parsed.pointer, index).name for index in fields)
        self.fields = [ffi.string(name).decode() for name in names]
        options, borrowed = Struct("saker_decider_options"), [model, parsed]
        if profile is not None:
            path = c_string("profile", profile)
            borrowed.append(Handle("saker_profile", lib.saker_profile_load, path))
            options.set(profile=borrowed[-1].pointer)
        arguments = model.pointer, parsed.pointer, options.pointer
        self._handle = Handle(
            "saker_decider", lib.saker_decider_create, *arguments, borrows=borrowed
        )

    def decide(
        self, text: str, *, temperature: float = 0, error_rate: float = 0
    ) -> Decision[Value]:
        (result,) = self.decide_each([text], temperature=temperature, error_rate=error_rate)
        if isinstance(result, Error):
            raise result
        return result

    def decide_each(
        self, texts: Iterable[str], *, temperature: float = 0, error_rate: float = 0
    ) -> Iterator[Decision[Value] | Error]:
        """Decides in batches. A bad text gives its error in its place, and spoils no other."""
        for report in self._reports(texts, temperature=temperature, error_rate=error_rate):
            yield report if isinstance(report, Error) else self._decision(report)

    def decide_frame(
        self, frame: Frame, column: str, *, temperature: float = 0, error_rate: float = 0
    ) -> Frame:
        """Gives a pandas or Polars frame with the columns added that `saker decide` adds."""
        table: Any = frame
        members = {"": "value", "_prob": "confidence"}
        if error_rate:
            members |= {"_unsure": "unsure", "_set": "prediction_set"}
        sources = [(field, ending) for field in self.fields for ending in members]
        names = [*(field + ending for field, ending in sources), "error"]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ArgumentError(f"two of the added columns would be called {twice!r}")
        while set(names) & set(table.columns):
            names = [f"saker_{name}" for name in names]

        rows: list[list[object]] = []
        options = {"temperature": temperature, "error_rate": error_rate, "best_only": True}
        for report in self._reports(table[column], **options):
            if isinstance(report, Error):
                rows.append([*(None for _ in sources), str(report)])
            else:
                answers = report["field_telemetry"]
                rows.append([*(answers[field][members[end]] for field, end in sources), None])
        added = {name: [row[index] for row in rows] for index, name in enumerate(names)}
        if hasattr(table, "hstack"):
            joined: Frame = table.hstack(type(table)(added, strict=False))
        else:
            joined = table.assign(**added)
        return joined

    def _decision(self, report: dict[str, Any]) -> Decision[Value]:
        answers = report["parsed_json"]
        value: Any = {name: answer["value"] for name, answer in answers.items()}
        if not isinstance(self._schema, Mapping):
            model: Any = self._schema
            value = model.model_validate_json(json.dumps(value))
        return Decision(value, {name: answer["prob"] for name, answer in answers.items()}, report)

    def _reports(
        self, texts: Iterable[object], **options: object
    ) -> Iterator[dict[str, Any] | Error]:
        rest = iter(texts)
        while batch := [encoded(text) for text in islice(rest, BATCH_TEXTS)]:
            good = [text for text in batch if isinstance(text, bytes)]
            reports = iter(self._decide_batch(good, options) if good else [])
            yield from (next(reports) if isinstance(text, bytes) else text for text in batch)

    def _decide_batch(
        self, texts: list[bytes], fields: dict[str, object]
    ) -> list[dict[str, Any] | Error]:
        def work(task: Task[list[dict[str, Any] | Error]]) -> list[dict[str, Any] | Error]:
            lib, count = library(), len(texts)
            options = Struct("saker_decide_options", **fields, **task.cancel_fields)
            buffers = [(ffi.from_buffer(text), len(text)) for text in texts]
            decisions, errors = (
                ffi.new("saker_decision *[]", count),
                ffi.new("saker_error[]", count),
            )
            given = ffi.new("saker_text[]", buffers), count, options.pointer
            call(lib.saker_decide_batch, self._handle.pointer, *given, decisions, errors)
            try:
                return [
                    report_of(decision) if decision else exception(error)
                    for decision, error in zip(decisions, errors, strict=True)
                ]
            finally:
                for decision in decisions:
                    lib.saker_decision_free(decision)

        return Task(work).run()


def encoded(text: object) -> bytes | Error:
    """Half a surrogate pair becomes bytes that the library refuses."""
    if not isinstance(text, str):
        return ArgumentError(f"the text is {text!r:.40}, and no string")
    return text.encode(errors="surrogatepass")


def report_of(decision: Any) -> dict[str, Any]:
    lib, text = library(), ffi.new("char **")
    call(lib.saker_decision_json, decision, text, ffi.NULL)
    try:
        return dict(json.loads(ffi.string(text[0])))
    finally:
        lib.saker_free(text[0])
