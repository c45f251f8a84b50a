"""`saker chat --resume`."""

import json
import shutil
import subprocess

import pytest
from support import FIXTURES, SAKER, saker, saker_error
from tiny import make_tiny_model

SHORT = ("--max-tokens", 6, "--ignore-eos", "--temp", 1)
FIRST, SECOND = "a first message, which is long enough to fill a page of state\n", "two\n"
REBUILT = "the state is rebuilt from the saved messages"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("resume") / "tiny")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "chat.json"


def chat(model, lines, *flags):
    """Returns the last reply, and the notes."""
    result = saker("chat", "--model", model, "--json", *SHORT, *flags, stdin=lines)
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    return replies[-1] if replies else None, result.stderr


def essence(reply):
    return reply["prompt_tokens"], reply["cached_tokens"], reply["tokens"]


def state_files(file, pattern="*"):
    return sorted(file.parent.glob(f"{file.name}.state/*/{pattern}"))


def contents(file):
    return [message["content"] for message in json.loads(file.read_text())["messages"]]


@pytest.mark.parametrize(
    "flags", [(), ("--raw",), ("--max-context", 48), ("--kv-bits", 8), ("--system", "Be brief.")]
)
def test_a_resumed_chat_goes_on_as_if_it_had_not_stopped(tiny, file, flags):
    chat(tiny, FIRST * 6, "--resume", file, *flags)
    resumed, notes = chat(tiny, SECOND, "--resume", file, *flags)
    assert essence(resumed) == essence(chat(tiny, FIRST * 6 + SECOND, *flags)[0])
    assert resumed["cached_tokens"] > 5 * len(FIRST)
    assert f"resumed {file}" in notes
    assert all(path.stat().st_mode & 0o077 == 0 for path in [file, *state_files(file)])


def test_a_turn_leaves_full_pages_as_they_are(tiny, file):
    chat(tiny, FIRST * 2, "--resume", file)
    before = {path: path.stat().st_mtime_ns for path in state_files(file, "*.page")[:-1]}
    chat(tiny, SECOND, "--resume", file)
    assert before == {path: path.stat().st_mtime_ns for path in before} != {}


@pytest.mark.parametrize("flags", [("--bits", 8), ("--kv-bits", 8), ("--max-context", 300)])
def test_state_of_other_settings_is_rebuilt_and_replaced(tiny, file, flags):
    chat(tiny, FIRST, "--resume", file)
    old = state_files(file)
    resumed, notes = chat(tiny, SECOND, "--resume", file, *flags)
    assert REBUILT in notes
    assert "another model" in notes
    assert resumed["cached_tokens"] == 0
    assert resumed["prompt_tokens"] > len(FIRST + SECOND)
    assert not any(path.parent.exists() for path in old)
    assert REBUILT not in chat(tiny, SECOND, "--resume", file, *flags)[1]


@pytest.mark.parametrize("pattern", ["*.page", "*.record"])
@pytest.mark.parametrize("damage", ["flip", "cut", "remove"])
def test_damaged_state_is_rebuilt(tiny, file, pattern, damage):
    chat(tiny, FIRST, "--resume", file)
    path = state_files(file, pattern)[-1]
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data if damage == "flip" else data[: len(data) // 2])
    if damage == "remove":
        path.unlink()
    resumed, notes = chat(tiny, SECOND, "--resume", file)
    assert REBUILT in notes
    assert resumed["tokens"] == chat(tiny, FIRST + SECOND)[0]["tokens"]
    assert REBUILT not in chat(tiny, SECOND, "--resume", file)[1]


def test_an_edited_file_is_used_as_it_reads(tiny, file):
    chat(tiny, FIRST, "--resume", file)
    edited = file.read_text().replace("page", "book").replace("\n", "\r\n")
    file.write_bytes(edited.encode("utf-8-sig"))
    resumed, notes = chat(tiny, SECOND, "--resume", file)
    assert "edited or damaged" in notes
    assert resumed["cached_tokens"] == len("_user\n") + FIRST.index("page")
    assert "book" in contents(file)[0]


def test_any_text_comes_back_as_it_was(tiny, file):
    text = '歪🦙 "quoted" \\n </script> \x1b[0m'
    chat(tiny, "", "--resume", file, "--prompt", text)
    assert "edited" not in chat(tiny, SECOND, "--resume", file)[1]
    assert contents(file)[0] == text


HEAD = b'{"format": "saker conversation", "version": '


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"My diary\n", "not a conversation"),
        (b"\x89PNG\r\n", "not valid UTF-8"),
        (b"[1]", "not a conversation"),
        (b'{"messages": []}', "not a conversation"),
        (HEAD + b'1, "messages": [{"role": "user", "con', "breaks at byte"),
        (HEAD + b'1, "messages": []}\0more', "breaks at byte"),
        (HEAD + b'1, "messages": [{"role": "user"}]}', "message 1"),
        (HEAD + b'1, "messages": [null]}', "message 1"),
        (HEAD + b'1, "messages": [], "title": "Mine"}', '"title" would be lost'),
        (HEAD + b'1, "messages": [], "text": "Mine"}', '"text" would be lost'),
        (HEAD + b'2, "messages": []}', "version is 2"),
    ],
)
def test_what_is_no_conversation_is_refused_and_left_alone(tiny, file, data, words):
    file.write_bytes(data)
    message = saker_error("chat", "--model", tiny, "--resume", file, stdin=FIRST)
    assert words in message
    assert str(file) in message
    assert file.read_bytes() == data
    assert list(file.parent.iterdir()) == [file]


def test_places_that_cannot_hold_a_conversation(tiny, tmp_path):
    for path, status in [(tmp_path, 2), ("-", 2), (tmp_path / "absent" / "chat.json", 1)]:
        assert str(path) in saker_error("chat", "--model", tiny, "--resume", path, status=status)


def test_flags_must_agree_with_the_file(tiny, file):
    file.touch()
    chat(tiny, FIRST, "--resume", file, "--system", "Be brief.")
    for flags in [("--raw",), ("--system", "Be long.")]:
        assert flags[0] in saker_error("chat", "--model", tiny, "--resume", file, *flags, status=2)


def test_clear_empties_the_file_but_for_its_system_message(tiny, file):
    chat(tiny, FIRST, "--resume", file, "--system", "Be brief.")
    chat(tiny, "/clear\n", "--resume", file, "--kv-bits", 8)
    assert contents(file) == ["Be brief."]
    assert state_files(file) == []
    assert REBUILT not in chat(tiny, SECOND, "--resume", file)[1]


def test_a_file_has_one_chat_at_a_time_and_survives_a_kill(tiny, file):
    command = [SAKER, "chat", "--model", tiny, "--json", "--resume", file, *map(str, SHORT)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as first:
        first.stdin.write(FIRST + "/help\n")
        first.stdin.flush()
        next(line for line in first.stderr if "/exit" in line)
        assert "in use" in saker_error("chat", "--model", tiny, "--resume", file)
        first.kill()
    resumed, _ = chat(tiny, SECOND, "--resume", file)
    assert essence(resumed) == essence(chat(tiny, FIRST + SECOND)[0])


def test_the_sample_of_version_1_opens(tiny, file):
    shutil.copy(FIXTURES / "conversation-v1.json", file)
    saved = contents(file)
    _, notes = chat(tiny, SECOND, "--resume", file)
    assert "edited" not in notes
    assert contents(file)[:-1] == [*saved, "two"]


def test_the_raw_sample_of_version_1_opens(tiny, file):
    shutil.copy(FIXTURES / "conversation-raw-v1.json", file)
    _, notes = chat(tiny, SECOND, "--resume", file, "--raw")
    assert "edited" not in notes
    assert json.loads(file.read_text())["text"].startswith("Once upon a time, a falcontwo")
