"""`saker chat`, with piped input and on a terminal."""

import json
import signal
import termios
import time

import pytest
from support import SMALL_MODEL, saker, saker_error, saker_json
from terminal import Terminal
from tiny import TEMPLATE, encode, make_tiny_model

SHORT = ("--max-tokens", 6, "--ignore-eos")
ENDLESS = ("--max-tokens", 10**9, "--ignore-eos")
CTRL_A, CTRL_C, CTRL_D, BACKSPACE, UP = "\x01", "\x03", "\x04", "\x7f", "\x1b[A"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("chat") / "tiny")


def chat(model, lines, *flags):
    result = saker("chat", "--model", model, "--json", *flags, stdin=lines)
    return [json.loads(line) for line in result.stdout.splitlines()]


def essence(reply):
    return reply["prompt_tokens"], reply["tokens"]


def first_reply(model, message):
    return essence(saker_json("run", "--model", model, "--prompt", message, *SHORT))


def test_a_turn_computes_only_its_new_tokens_and_answers_as_a_fresh_run_does(tiny):
    first, second = chat(tiny, "one\ntwo\n", *SHORT)
    opening = "<|start|>user\none<|end|><|start|>assistant\n"
    whole = f"{opening}{first['text']}<|end|><|start|>user\ntwo<|end|><|start|>assistant\n"
    fresh = saker_json("run", "--model", tiny, "--raw", "--prompt", whole, *SHORT)
    assert essence(second) == essence(fresh)
    assert first["cached_tokens"] == 0
    assert second["cached_tokens"] >= len(encode(tiny, opening))


def test_a_real_model_remembers_and_keeps_its_whole_state(small_model_at_4_bits):
    lines = "My name is Zanzibar. Say hello.\nWhat is my name?\n"
    first, second = chat(SMALL_MODEL, lines, "--bits", 4, "--max-tokens", 16)
    assert "Zanzibar" in second["text"]
    assert second["cached_tokens"] >= first["prompt_tokens"] + len(first["tokens"]) - 1


def test_a_conversation_goes_on_past_the_window(tiny):
    result = saker("chat", "--model", tiny, "--max-context", 48, *SHORT, stdin="go on\n" * 8)
    assert result.stderr.count(" kept, ") == 7
    assert result.stderr.count("exceed the window of 48") == 1


def test_commands(tiny):
    lines = "one\n/help\n/nothing\n\n/clear\none\n/exit\nnever read\n"
    first, again = chat(tiny, lines, "--system", "Be brief.", *SHORT)
    assert essence(again) == essence(first)
    notes = saker("chat", "--model", tiny, stdin="/help\n/nothing\n").stderr
    assert "/clear" in notes
    assert "no command /nothing" in notes


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a\\\nb\n", "a\nb"),
        ('"""\n/exit\n\nb\\\n"""\n', "/exit\n\nb\\"),
        ('"""\nleft open\n', "left open"),
        ("\ufeffa\\\r\nb\r\n", "a\nb"),
        ("a\\\rb\r", "a\nb"),
        ("no line end", "no line end"),
        ("/etc/hosts is what?\n", "/etc/hosts is what?"),
    ],
)
def test_lines_make_a_message(tiny, lines, message):
    assert [essence(reply) for reply in chat(tiny, lines, *SHORT)] == [first_reply(tiny, message)]


def test_prompt_is_the_first_message(tiny):
    flagged = chat(tiny, "two\n", "--prompt", "one", *SHORT)
    assert list(map(essence, flagged)) == list(map(essence, chat(tiny, "one\ntwo\n", *SHORT)))


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16", "UTF-16"), ("latin-1", "UTF-8")])
def test_other_encodings_are_refused_by_name(tiny, encoding, cause):
    line = saker_error("chat", "--model", tiny, stdin="café\n".encode(encoding))
    assert "line 1 of standard input" in line
    assert cause in line


def test_a_failed_turn_is_forgotten_and_the_chat_goes_on(tmp_path):
    refusal = "{% if messages[-1].content == 'no' %}{{ raise_exception('refused') }}{% endif %}"
    picky = make_tiny_model(tmp_path / "picky", template=refusal + TEMPLATE)
    result = saker("chat", "--model", picky, "--json", *SHORT, stdin="one\nno\ntwo\n", status=2)
    replies = [essence(json.loads(line)) for line in result.stdout.splitlines()]
    assert replies == list(map(essence, chat(picky, "one\ntwo\n", *SHORT)))
    assert "refused; the message is forgotten" in result.stderr
    assert "refused" in result.stderr.splitlines()[-1]


def await_prompt(terminal, prompt="> "):
    """Keys must not come before the editor has taken the terminal over."""
    terminal.expect(r"\x1b\[\?2004h[^>.]*" + prompt)
    while terminal.modes()[3] & termios.ICANON:
        time.sleep(0.01)


def typed_reply(terminal, keys):
    await_prompt(terminal)
    terminal.type(keys)
    return essence(json.loads(terminal.expect(r'\{"text"[^\r]*\}(?=\r)').group()))


def clear(terminal):
    await_prompt(terminal)
    terminal.type("/clear\r")


def test_editing_history_and_pasting(tiny):
    with Terminal("chat", "--model", tiny, "--json", *SHORT, env={"LC_ALL": "C"}) as terminal:
        edited = typed_reply(terminal, f"worldé{BACKSPACE}{CTRL_A}hello \r")
        assert edited == first_reply(tiny, "hello world")
        clear(terminal)
        assert typed_reply(terminal, f"{UP}{UP}\r") == edited
        clear(terminal)
        pasted = typed_reply(terminal, "see \x1b[200~a\r\tb\r\n/exit\x1b[201~!\r")
        assert pasted == first_reply(tiny, "see a\n\tb\n/exit!")
        await_prompt(terminal)
        terminal.type(CTRL_D)
        assert terminal.finish() == 0
        assert terminal.modes() == terminal.first_modes
        assert terminal.screen.rfind(b"\x1b[?2004l") > terminal.screen.rfind(b"\x1b[?2004h")


def test_ctrl_c_stops_only_the_reply(tiny):
    with Terminal("chat", "--model", tiny, *ENDLESS) as terminal:
        for figures in (r"prompt: \d+ tokens, ", r"prompt: \d+ tokens \(\d+ kept, \d+ new\)"):
            await_prompt(terminal)
            terminal.type("talk\r")
            terminal.expect(r"\x1b\[\?2004l.{50}")
            terminal.type(CTRL_C)
            terminal.expect(figures)
        await_prompt(terminal)
        terminal.type(CTRL_D)
        assert terminal.finish() == 0


def test_ctrl_c_at_the_prompt_drops_what_is_typed(tiny):
    with Terminal("chat", "--model", tiny, "--json", *SHORT) as terminal:
        await_prompt(terminal)
        terminal.type("first\\\r")
        await_prompt(terminal, r"\. ")
        terminal.type("second")
        terminal.expect("second")
        terminal.type(CTRL_C)
        assert typed_reply(terminal, "third\r") == first_reply(tiny, "third")


def test_a_signal_between_two_reads_is_not_lost(tiny):
    with Terminal("chat", "--model", tiny) as terminal:
        await_prompt(terminal)
        termios.tcflow(terminal.slave, termios.TCOOFF)  # holds the editor in the key's echo
        terminal.type("x")
        time.sleep(0.2)
        terminal.process.terminate()
        time.sleep(0.2)
        termios.tcflow(terminal.slave, termios.TCOON)
        assert terminal.finish() == -signal.SIGTERM
        assert terminal.modes() == terminal.first_modes


def test_sigterm_leaves_the_terminal_as_it_was(tiny):
    with Terminal("chat", "--model", tiny) as terminal:
        await_prompt(terminal)
        terminal.process.terminate()
        assert terminal.finish() == -signal.SIGTERM
        assert terminal.modes() == terminal.first_modes
