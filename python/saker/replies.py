"""Generating a reply: its options, its result, and its stream."""

import json
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypedDict

from saker._library import Handle, Struct, call, ffi, library, text_at, to_json
from saker._task import Task


class HasSchema(Protocol):
    """The class of a Pydantic model."""

    def model_json_schema(self) -> dict[str, Any]: ...


Schema = Mapping[str, Any] | HasSchema
LogitsHook = Callable[[list[int], "array[float]"], None]


class Options(TypedDict, total=False):
    """How a reply's tokens are chosen; docs/sampling.md explains them."""

    max_tokens: int  # 256; 0 is no limit
    temperature: float  # 0, which takes the likeliest token
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    no_repeat: int
    seed: int
    ignore_eos: bool
    ngram: int  # speculate by looking this many last tokens up
    draft_tokens: int
    stop: str | Sequence[str]
    banned_phrases: str | Sequence[str]
    ban_tools: bool
    json_schema: Schema
    on_logits: LogitsHook  # gets the tokens so far, and edits the logits in place


@dataclass
class ToolCall:
    name: str
    arguments: dict[str, Any]


@dataclass
class Reply:
    """The fields of `saker run --json`, and the text split into its parts."""

    text: str = ""
    tokens: list[int] = field(default_factory=list)
    finish_reason: Literal["stop", "length", "cancelled"] = "stop"
    prompt_tokens: int = 0
    cached_tokens: int = 0
    prefill_seconds: float = 0
    decode_seconds: float = 0
    steps: int = 0
    drafted: int = 0
    accepted: int = 0
    mode: Literal["early", "full"] = "full"
    nci: float | None = None
    fidelity: float | None = None
    saved_layers: int = 0
    content: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the next turn's `messages` take it."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            calls = [{"type": "function", "function": vars(call)} for call in self.tool_calls]
            message["tool_calls"] = calls
        return message


class Stream:
    """Yields a reply's content as it is made. Leaving the loop early cancels the reply."""

    def __init__(self, task: Task[Reply]) -> None:
        self._task, self._started = task, False

    def __iter__(self) -> Iterator[str]:
        if self._started:
            raise RuntimeError("a stream can be read only once")
        self._started = True
        return self._task.pieces()

    def result(self) -> Reply:
        """The reply as far as it was made. A stream that was not read is run to its end."""
        if not self._started:
            for _ in self:
                pass
        if not hasattr(self._task, "result"):
            raise RuntimeError("the reply has failed, or is still being read")
        return self._task.result


def json_schema_of(schema: Schema) -> Mapping[str, Any]:
    return schema if isinstance(schema, Mapping) else schema.model_json_schema()


class Parts:
    """Adds a parser's events to a reply."""

    def __init__(self, reply: Reply, task: Task[Reply]) -> None:
        self.reply, self.task, self.name, self.arguments = reply, task, "", ""

    def add(self, _user: object, event: Any) -> None:
        lib, text = library(), text_at(event.text, event.length)
        if event.part == lib.SAKER_REPLY_REASONING:
            self.reply.reasoning += text
        elif event.part == lib.SAKER_REPLY_CONTENT:
            self.reply.content += text
            self.task.emit(text)
        elif event.part == lib.SAKER_REPLY_CALL_START:
            self.name, self.arguments = text, ""
        elif event.part == lib.SAKER_REPLY_ARGUMENTS:
            self.arguments += text
        elif event.part == lib.SAKER_REPLY_CALL_END:
            self.reply.tool_calls.append(ToolCall(self.name, json.loads(self.arguments)))


class Request:
    """The options of one reply, checked and in the library's terms."""

    def __init__(self, options: Options, vocabulary: int, raw: bool, tools: object = None) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unknown option {min(unknown)!r}")
        plain: dict[str, Any] = {"max_tokens": 256, **options}
        self.vocabulary, self.hook = vocabulary, plain.pop("on_logits", None)
        self.format = Struct("saker_reply_options", raw=raw, ban_tools=plain.pop("ban_tools", None))
        if (schema := plain.pop("json_schema", None)) is not None:
            text, length = to_json(json_schema_of(schema))
            self.format.set(schema=ffi.from_buffer(text), schema_length=length)
        if tools:
            text, length = to_json(tools)
            self.format.set(tools=ffi.from_buffer(text), tools_length=length)
        self.options = Struct("saker_generate_options", continues_text=raw)
        for name, count in ("stop", "stop_count"), ("banned_phrases", "banned_phrase_count"):
            texts = plain.pop(name, None) or []
            self.options.set_strings(name, count, [texts] if isinstance(texts, str) else texts)
        self.options.set(**plain)

    def edit_logits(self, _user: object, tokens: Any, count: int, pointer: Any) -> None:
        """The hook gets a copy, which stays valid if it is kept."""
        logits, memory = array("f"), ffi.buffer(pointer, 4 * self.vocabulary)
        logits.frombytes(memory)
        self.hook(ffi.unpack(tokens, count), logits)
        memory[:] = logits.tobytes()

    def run(self, task: Task[Reply], tokenizer: Any, sequence: Handle, prompt: Any) -> Reply:
        lib, reply, options = library(), Reply(), self.options
        arguments: tuple[object, ...] = tokenizer, prompt, self.format.pointer, options.pointer
        form = Handle("saker_reply_format", lib.saker_reply_format_create, *arguments)
        on_event = task.callback("saker_reply_fn", Parts(reply, task).add)
        arguments = form.pointer, on_event, ffi.NULL
        parser = Handle(
            "saker_reply_parser", lib.saker_reply_parser_create, *arguments, borrows=form
        )

        def feed(_user: object, _token: int, text: Any, length: int) -> bool:
            call(lib.saker_reply_parser_feed, parser.pointer, text, length)
            return False

        on_token = task.callback("bool(void *, saker_token, const char *, size_t)", feed)
        options.set(on_token=on_token, **task.cancel_fields)
        if self.hook:
            signature = "void(void *, const saker_token *, size_t, float *)"
            options.set(on_logits=task.callback(signature, self.edit_logits))
        made = Struct("saker_generation").pointer
        call(
            lib.saker_generate, sequence.pointer, prompt.tokens, prompt.count, options.pointer, made
        )
        try:
            call(lib.saker_reply_parser_finish, parser.pointer)
            copy_generation(made, reply)
        finally:
            lib.saker_generation_clear(made)
        return reply


def copy_generation(made: Any, reply: Reply) -> None:
    lib = library()
    reply.text = text_at(made.text, made.length)
    reply.tokens = ffi.unpack(made.tokens, made.count) if made.count else []
    if made.finish == lib.SAKER_FINISH_LENGTH:
        reply.finish_reason = "length"
    elif made.finish == lib.SAKER_FINISH_CANCELLED:
        reply.finish_reason = "cancelled"
    reply.cached_tokens = made.reused_tokens
    if made.skip.measured:
        reply.mode = "early" if made.skip.early else "full"
        reply.nci, reply.fidelity = made.skip.nci, made.skip.fidelity
        reply.saved_layers = made.skip.saved_layers
    for name in (
        "prompt_tokens",
        "prefill_seconds",
        "decode_seconds",
        "steps",
        "drafted",
        "accepted",
    ):
        setattr(reply, name, getattr(made, name))
