"""Loading a model, and what can be asked of it."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from saker._hub import locate
from saker._library import Handle, Struct, c_string, call, ffi, library, text_at, to_json, utf8
from saker._task import Task
from saker.decisions import Decider, Decision
from saker.errors import ArgumentError
from saker.replies import Options, Reply, Request, Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

Value = TypeVar("Value")
FilePath = str | os.PathLike[str]

DEFAULT_BITS, DEFAULT_WINDOW, SINK_TOKENS = 4, 4096, 4
KEPT_DECIDERS = 8


def load(
    model: FilePath | None = None,
    bits: int | None = None,
    *,
    device: Literal["cpu", "gpu"] = "cpu",
    threads: int | None = None,
    isa: str | None = None,
    exact: bool = False,
    kv_bits: Literal[16, 8] = 16,
    max_context: int | None = None,
    tokenizer: FilePath | None = None,
    template: FilePath | None = None,
    adapter: FilePath | None = None,
    draft_model: FilePath | None = None,
    mtp: bool = False,
    mla: Literal["absorbed", "rebuilt"] = "absorbed",
    memory: int | None = None,
    wave_size: int | None = None,
    quiet: bool = False,
) -> Model:
    """Loads a repo id, a folder, or a GGUF or packed file. The arguments are the command's flags.

    Progress and notices go to standard error, unless `quiet`."""

    def note(line: str) -> None:
        if not quiet:
            print(line, file=sys.stderr)

    if mla not in ("absorbed", "rebuilt"):
        raise ArgumentError(f"mla is 'absorbed' or 'rebuilt', not {mla!r}")
    lib, stages = library(), set()

    def note_stage(_user: object, stage: Any, _fraction: float) -> None:
        if (name := ffi.string(stage).decode()) not in stages:
            stages.add(name)
            note(f"{name}...")

    def note_notice(_user: object, message: Any) -> None:
        note(f"note: {ffi.string(message).decode(errors='replace')}")

    is_default = model is None and not os.environ.get("SAKER_MODEL")
    options = Struct("saker_model_options", bits=DEFAULT_BITS if is_default and not bits else bits)
    options.set(threads=threads, isa=isa, exact=exact, kv_bits=kv_bits, mtp=mtp, adapter=adapter)
    options.set(tokenizer_file=tokenizer, template_file=template)
    options.set(rebuilt_mla=mla == "rebuilt", memory_bytes=memory, wave_size=wave_size)
    options.set(device=device)
    path = c_string("model", locate(model, note))
    options.set(draft_model=locate(draft_model, note) if draft_model else None)

    def work(task: Task[Handle]) -> Handle:
        options.set(
            on_progress=task.callback("void(void *, const char *, double)", note_stage),
            on_notice=task.callback("void(void *, const char *)", note_notice),
            **task.cancel_fields,
        )
        return Handle("saker_model", lib.saker_model_load, path, options.pointer)

    return Model(Task(work).run(), max_context)


class Model:
    """Comes from `load`. Any number of threads may share one; their steps take turns."""

    def __init__(self, handle: Handle, window: int | None) -> None:
        self._handle = handle
        self.info = describe(handle)
        default = min(self.info["trained_length"] or DEFAULT_WINDOW, DEFAULT_WINDOW)
        self._window = default if window is None else window
        self._idle = [self._new_sequence()]  # the latest, whose state the next call may reuse

        @lru_cache(KEPT_DECIDERS)
        def decider_for(schema: Any) -> Decider[Any]:
            return Decider(handle, json.loads(schema) if isinstance(schema, str) else schema, None)

        self._decider_for = decider_for
        self._skip: tuple[Handle, dict[str, object]] | None = None

    def exit_early(
        self,
        predictor: FilePath,
        mode: Literal["verified", "lossy"] = "verified",
        *,
        span: tuple[int, int] = (-1, -1),
        nci_threshold: float = 0.6,
        fidelity_threshold: float = 0.8,
    ) -> None:
        """Later replies skip layers, as with `--skip`. `span` is the exit layer and `skip_to`."""
        lib, path = library(), c_string("predictor", predictor)
        modes = {"verified": lib.SAKER_SKIP_VERIFIED, "lossy": lib.SAKER_SKIP_LOSSY}
        if mode not in modes:
            raise ValueError(f"the mode is 'verified' or 'lossy', not {mode!r}")
        loaded = Handle(
            "saker_predictor", lib.saker_predictor_load, self._handle.pointer, path, *span
        )
        thresholds = {"nci_threshold": nci_threshold, "fidelity_threshold": fidelity_threshold}
        self._skip = loaded, {"predictor": loaded.pointer, "mode": modes[mode], **thresholds}

    def generate(
        self,
        prompt: str,
        *,
        system: str | None = None,
        raw: bool = False,
        **options: Unpack[Options],
    ) -> Reply:
        """Answers one message; or if `raw`, continues the text without the chat template."""
        if not raw:
            messages = [{"role": "system", "content": system}] if system is not None else []
            return self.chat([*messages, {"role": "user", "content": prompt}], **options).result()
        if system is not None:
            raise TypeError("`system` needs the chat template, which `raw` leaves out")
        request, lib = Request(options, self.info["vocabulary"], raw=True), library()
        text = *utf8(prompt), lib.SAKER_ENCODE_ADD_SPECIAL
        return self._stream(request, lib.saker_encode, *text).result()

    def chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        think: bool | None = None,
        **options: Unpack[Options],
    ) -> Stream:
        """Streams the next turn. Only the tokens that the last call did not have are computed."""
        chat: dict[str, object] = {"messages": messages}
        if tools:
            chat["tools"] = tools
        if think is not None:
            chat["chat_template_kwargs"] = {"enable_thinking": think}
        request = Request(options, self.info["vocabulary"], raw=False, tools=tools)
        return self._stream(request, library().saker_encode_chat, *to_json(chat))

    @overload
    def decide(self, text: str, schema: type[Value]) -> Decision[Value]: ...
    @overload
    def decide(self, text: str, schema: Mapping[str, Any]) -> Decision[dict[str, Any]]: ...
    def decide(self, text: str, schema: Any) -> Decision[Any]:
        """Answers each field of a Pydantic model or a schema. `decider` has more options."""
        key = json.dumps(schema) if isinstance(schema, Mapping) else schema
        return self._decider_for(key).decide(text)

    @overload
    def decider(self, schema: type[Value], profile: FilePath | None = None) -> Decider[Value]: ...
    @overload
    def decider(
        self, schema: Mapping[str, Any], profile: FilePath | None = None
    ) -> Decider[dict[str, Any]]: ...
    def decider(self, schema: Any, profile: FilePath | None = None) -> Decider[Any]:
        """Compiles a schema for many texts, with a profile from `saker fit decisions` or none."""
        return Decider(self._handle, schema, profile)

    def encode(self, text: str) -> list[int]:
        with self._prompt(library().saker_encode, *utf8(text), 0) as prompt:
            return list(ffi.unpack(prompt.tokens, prompt.count)) if prompt.count else []

    def decode(self, tokens: Sequence[int]) -> str:
        lib, text, length = library(), ffi.new("char **"), ffi.new("size_t *")
        call(lib.saker_decode, self._tokenizer(), list(tokens), len(tokens), 0, text, length)
        try:
            return text_at(text[0], length[0])
        finally:
            lib.saker_free(text[0])

    def _tokenizer(self) -> Any:
        lent = ffi.new("saker_tokenizer **")
        call(library().saker_model_tokenizer, self._handle.pointer, lent)
        return lent[0]

    @contextmanager
    def _prompt(self, encode: Callable[..., int], *text: object) -> Iterator[Any]:
        prompt = ffi.new("saker_prompt *")
        call(encode, self._tokenizer(), *text, prompt)
        try:
            yield prompt
        finally:
            library().saker_prompt_clear(prompt)

    def _new_sequence(self) -> Handle:
        sinks = SINK_TOKENS if self._window else 0
        options = Struct("saker_sequence_options", window=self._window, sink_tokens=sinks)
        create, model = library().saker_sequence_create, self._handle
        return Handle("saker_sequence", create, model.pointer, options.pointer, borrows=model)

    def _stream(self, request: Request, encode: Callable[..., int], *text: object) -> Stream:
        skip = self._skip  # the closure keeps its predictor alive

        def work(task: Task[Reply]) -> Reply:
            request.options.set(skip=skip[1] if skip else None)
            try:
                sequence = self._idle.pop()
            except IndexError:  # another thread has it
                sequence = self._new_sequence()
            try:
                with self._prompt(encode, *text) as prompt:
                    return request.run(task, self._tokenizer(), sequence, prompt)
            finally:
                self._idle[:] = [sequence]

        return Stream(Task(work))


def describe(model: Handle) -> dict[str, Any]:
    info = Struct("saker_model_info").pointer
    library().saker_model_describe(model.pointer, info)
    values = {name: getattr(info, name) for name in dir(info) if name != "size"}
    return {
        name: ffi.string(value).decode() if isinstance(value, ffi.CData) else value
        for name, value in values.items()
    }
