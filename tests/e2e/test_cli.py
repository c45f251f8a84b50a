"""The commands as a user calls them. Chat, eval and the model store have files of their own."""

import json
import os
import re
import signal
import subprocess

import pytest
from support import FIXTURES, ROOT, SAKER, SMALL_MODEL, saker, saker_error, saker_json
from terminal import Terminal
from tiny import TRAINED_LENGTH, VOCABULARY, encode, make_tiny_model

COMMANDS = "run chat decide tokenize eval bench pull list rm info pack reference".split()  # noqa: SIM905
ENDLESS = ("--max-tokens", "1000000000", "--ignore-eos")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("cli") / "tiny")


def run(model, *flags, **options):
    """The last value of a flag wins, so `flags` can override the length."""
    return saker_json(
        "run", "--model", model, "--max-tokens", 24, "--ignore-eos", *flags, **options
    )


@pytest.mark.parametrize("command", [*COMMANDS, "fit decisions", "fit skip"])
def test_help_has_examples_and_the_manual_has_every_flag(command):
    text = saker(*command.split(), "--help").stdout
    assert text == saker("help", *command.split()).stdout
    assert re.search(rf"Examples:\n.*saker {command}", text)
    assert max(map(len, text.splitlines())) <= 80
    assert f"\n  {command} " in saker("--help").stdout
    manual = (ROOT / "docs" / "commands.md").read_text()
    for flag in re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE):
        assert re.search(rf"`{flag}[ `]", manual), flag


def test_version():
    assert re.fullmatch(r"saker \d+\.\d+\.\d+\n", saker("--version").stdout)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("rnu", "did you mean 'run'"),
        ("fit", "needs a subcommand, as in 'saker fit decisions'"),
        ("frobnicate", "unknown command 'frobnicate'"),
        ("--verison", "did you mean '--version'"),
        ("run --promt=x", "unknown flag --promt; did you mean --prompt?"),
        ("run --temperature 1", "did you mean --temp?"),
        ("run --max_tokens 1", "did you mean --max-tokens?"),
        ("run --zzz", "see 'saker run --help'"),
        ("run hello", "unexpected argument 'hello'"),
        ("run", "standard input is empty"),
        ("run --prompt", "--prompt needs a value"),
        ("run --prompt=", "--prompt needs a value"),
        ("run --stop=", "--stop needs a value"),
        ("run --model=", "--model needs a value"),
        ("run --prompt caf\udce9", "--prompt: not valid UTF-8"),
        ("run --raw=yes", "--raw takes no value"),
        ("run --raw --system x", "--system needs the chat template"),
        ("run --think maybe", "one of on|off"),
        ("run --bits 7", "one of 2|3|4|5|6|8"),
        ("run --threads 0", "--threads takes a whole number from 1"),
        ("run --seed -1", "--seed takes a whole number"),
        ("run --seed 18446744073709551616", "--seed takes a whole number"),
        ("run --top-p 0", "above 0 and at most 1"),
        ("run --repeat-penalty 0", "--repeat-penalty takes a number above 0"),
        ("run --max-context 4", "--sink-tokens (4) must be less"),
        *[(f"run --max-tokens {n}", f"not '{n}'") for n in ("0", "-1", "1.5", "1e3", "9x", 2**31)],
        *[(f"run --temp {n}", f"not '{n}'") for n in ("-1", "nan", "inf", "0,7", "0x1", "1e999")],
        ("chat --min-p 2", "--min-p takes a number from 0 to 1"),
        ("tokenize --prompt x", "unknown flag --prompt"),
        ("eval", "either --text FILE or --tokens FILE"),
        ("eval --text a --tokens b", "either --text FILE or --tokens FILE"),
        ("eval --text a --logits-out b", "--logits-out goes with --tokens"),
        ("eval --tokens a --windows 2", "--windows goes with --text"),
        ("eval --text a --window 2", "--window takes a whole number from 3"),
        ("bench --rows 0", "--rows takes a whole number from 1"),
        ("pull ./folder", "pull takes a repo id"),
        ("list all", "unexpected argument"),
        ("rm", "rm needs a model"),
        ("rm org/name@main", "leave out '@main'"),
        ("info a --model b", "two models"),
        ("pack", "pack needs --out"),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(call, cause):
    result = saker(*call.split(), status=2, env={"SAKER_MODEL": "./never-read"})
    assert result.stdout == ""
    assert re.fullmatch(r"saker: .*\n", result.stderr)
    assert cause in result.stderr


def test_no_command_and_an_unknown_isa_are_wrong_calls(tiny):
    assert "no command" in saker_error(status=2)
    assert "mmx" in saker_error("info", tiny, "--isa", "mmx", status=2)


@pytest.mark.parametrize("name", ["./a/b", "../nowhere", "a/b/c", "a/b.saker", "/nowhere", "word"])
def test_an_absent_path_is_not_looked_for_on_the_hub(name):
    line = saker_error("info", name, env={"HF_HUB_OFFLINE": 1})
    assert line.startswith(f"saker: {name}: No such file")


def test_run_streams_the_text_that_json_reports(tiny):
    flags = ("--prompt=hello", "--max-tokens=24", "--ignore-eos")
    streamed = saker("run", *flags, env={"SAKER_MODEL": tiny})
    result = run(tiny, *flags)
    prompt = encode(tiny, "<|start|>user\nhello<|end|><|start|>assistant\n")
    assert streamed.stdout == result["text"] + "\n"
    assert re.search(
        rf"2 layers.*prompt: {len(prompt)} tokens, prefill [\d.]+ .*decode [\d.]+ ",
        streamed.stderr,
        re.DOTALL,
    )
    assert len(result["tokens"]) == result["steps"] + 1 == 24
    assert (result["finish_reason"], result["prompt_tokens"]) == ("length", len(prompt))
    assert (result["drafted"], result["accepted"]) == (0, 0)
    assert min(result["prefill_seconds"], result["decode_seconds"]) > 0


def test_a_real_model_answers_the_same_on_any_threads(small_model_at_4_bits):
    question = ("--prompt", "What is the capital of France?", "--max-tokens", 40)
    one, three = (
        saker_json("run", "--model", SMALL_MODEL, "--quantize", *question, "--threads", threads)
        for threads in (1, 3)
    )
    assert "Paris" in one["text"]
    assert one["tokens"] == three["tokens"]


def test_seeds_repeat_and_each_sampling_flag_counts(tiny):
    def tokens(*flags):
        return run(tiny, "--prompt", "hello", *flags)["tokens"]

    greedy, sampled = tokens(), tokens("--temp", 2, "--seed", 2**64 - 1)
    assert sampled == tokens("--temp", 2, "--seed", 2**64 - 1, "--threads", 1)
    assert greedy != sampled != tokens("--temp", 2)
    for narrowing in (("--top-k", 1), ("--top-p", 1e-6), ("--min-p", 1)):
        assert tokens("--temp", 2, *narrowing) == greedy
    assert tokens("--repeat-penalty", 100) != greedy


def test_stop_strings_add_up_and_the_earliest_wins(tiny):
    flags = ("--prompt", "hello", "--temp", 2)
    text = run(tiny, *flags)["text"]
    early, late = text[6:9], text[14:17]
    for stops in ((early, late), (late, early)):
        result = run(tiny, *flags, "--stop", stops[0], "--stop", stops[1])
        assert (result["text"], result["finish_reason"]) == (text[: text.index(early)], "stop")


def test_system_and_think_reach_the_template(tiny):
    rendered = "<|start|>system\nBe brief.<|end|><|start|>user\nhi<|end|><|start|>assistant\n"
    for think, opening in (("on", ""), ("off", "<think></think>")):
        result = run(tiny, "--prompt", "hi", "--system", "Be brief.", "--think", think)
        assert result["tokens"] == run(tiny, "--raw", "--prompt", rendered + opening)["tokens"]


def test_a_base_model_needs_raw_which_adds_its_bos(tmp_path):
    base = make_tiny_model(tmp_path / "base", template=None, bos=True)
    assert "--raw" in saker_error("run", "--model", base, "--prompt", "abc")
    assert run(base, "--raw", "--prompt", "abc")["prompt_tokens"] == 4
    (tmp_path / "plain.jinja").write_text("{{ messages[0].content }}!?")
    templated = run(base, "--template", tmp_path / "plain.jinja", "--prompt", "abc")
    assert templated["prompt_tokens"] == 5


def test_the_window_is_capped_and_a_longer_prompt_gets_a_notice(tiny):
    def notes(length, *flags):
        call = ("run", "--model", tiny, "--raw", "--max-tokens", 2, *flags)
        return saker(*call, stdin="x" * length).stderr

    assert "note:" not in notes(TRAINED_LENGTH)
    assert f"exceed the window of {TRAINED_LENGTH}" in notes(TRAINED_LENGTH + 1)
    assert f"trained on {TRAINED_LENGTH}" in notes(1, "--max-context", TRAINED_LENGTH + 1)
    assert f"trained on {TRAINED_LENGTH}" in notes(TRAINED_LENGTH + 1, "--max-context", 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_standard_input_reads_like_a_clean_prompt(tiny, encoding, line_end):
    saved = f"\ufeffone{line_end}two{line_end}".encode(encoding)
    piped, flagged = run(tiny, stdin=saved), run(tiny, "--prompt", "one\ntwo")
    assert (piped["prompt_tokens"], piped["text"]) == (flagged["prompt_tokens"], flagged["text"])


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("a\ncafé".encode("latin-1"), "not valid UTF-8 (byte 0xE9 in line 2)"),
        ("text".encode("utf-16-le"), "unmarked UTF-16"),
        ("text".encode("utf-16")[:-1], "not valid UTF-16"),
    ],
)
def test_input_that_is_not_text_is_refused(tiny, saved, cause):
    assert cause in saker_error("run", "--model", tiny, stdin=saved)


def test_a_model_cannot_drive_the_terminal(tmp_path):
    pieces = ["a"] + [f"\x1b[{n}J\x9b\x07\r\x08" for n in range(VOCABULARY - 4)]
    model = make_tiny_model(tmp_path / "hostile", pieces)
    call = ("run", "--model", model, "--raw", "--prompt", "a", "--max-tokens", 8, "--ignore-eos")
    assert "\x1b[" in saker(*call).stdout
    for flags in ((), ("--json",)):
        with Terminal(*call, *flags, env={"TERM": "dumb"}) as terminal:
            assert terminal.finish() == 0
            screen = terminal.screen.decode().replace("\r\n", "")
        assert not re.search(r"[\x00-\x1f\x7f-\x9f]", screen)
        assert ("\\u001b[" if flags else "␛[") in screen


def test_run_on_a_terminal_asks_a_sample_question(tiny):
    with Terminal("run", "--model", tiny, "--max-tokens", 2) as terminal:
        terminal.expect(r"the question is: .*reply: ")
        assert terminal.finish() == 0


@pytest.mark.parametrize(
    ("disturb", "status", "cause"),
    [
        (lambda process: process.stdout.close(), 1, b"standard output: Broken pipe"),
        (lambda process: process.send_signal(signal.SIGINT), -signal.SIGINT, b"interrupted"),
    ],
)
def test_an_endless_reply_stops(tiny, disturb, status, cause):
    call = [SAKER, "run", "--model", tiny, "--prompt", "hello", *ENDLESS]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1)
        disturb(process)
        notes = process.communicate(timeout=60)[1]
    assert (process.returncode, notes.splitlines()[-1]) == (status, b"saker: " + cause)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("call", [("info",), ("tokenize",), ("run", *ENDLESS)])
def test_a_full_disk_is_a_failure(tiny, call):
    with open("/dev/full", "wb") as full:
        result = subprocess.run(
            [SAKER, *call, "--model", tiny], input=b"x" * 20, stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1
    assert result.stderr.endswith(b"saker: standard output: No space left on device\n")


def test_tokenize_takes_its_input_exactly_and_needs_no_weights(small_model):
    text = "\ufeff<|im_start|>naïve\r\n\0 歪🦙\n"
    ids = encode(small_model, text)
    result = saker_json("tokenize", "--tokenizer", small_model / "tokenizer.json", stdin=text)
    assert (result["ids"], result["text"]) == (ids, text)
    plain = saker("tokenize", "--model", SMALL_MODEL, "--threads", 1, stdin=text)
    assert plain.stdout == " ".join(map(str, ids)) + "\n"
    assert "--threads has no effect on tokenize" in plain.stderr


def test_tokenize_renders_a_chat_file(tiny, tmp_path):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps({"messages": [{"role": "user", "content": "hi"}]}), "utf-16")
    result = saker_json("tokenize", "--model", tiny, "--chat", path)
    assert result["text"] == "<|start|>user\nhi<|end|><|start|>assistant\n"
    assert result["ids"] == encode(tiny, result["text"])
    for damaged in ('{"messages": [', '{"messages": 3}'):
        path.write_text(damaged)
        assert str(path) in saker_error("tokenize", "--model", tiny, "--chat", path)


def test_info(tiny):
    config = json.loads((tiny / "config.json").read_text())
    result = saker_json("info", tiny)
    assert result["shape"]["width"] == config["hidden_size"]
    assert result["shape"]["kv_heads"] == config["num_key_value_heads"]
    state = TRAINED_LENGTH * result["state_bytes_per_token"]
    assert result["memory_bytes"] == result["weight_bytes"] + state
    assert (result["quantized"], result["backend"]) == (False, "cpu")
    assert (result["capabilities"]["chat"], result["capabilities"]["tools"]) == (True, False)
    assert re.search(r"^text +no$", saker("info", FIXTURES / "llama").stdout, re.MULTILINE)


def test_bench_needs_no_tokenizer_and_reports_its_own_memory():
    parents_memory = b"x" * 400_000_000
    call = ("bench", "--model", FIXTURES / "qwen3", "--gen-tokens", 4)
    result = saker_json(*call, "--prompt-tokens", 8, "--depth", 70, "--rows", 3, "--isa", "ref")
    assert min(result["prefill_tps"], result["decode_tps"]) > 0
    assert result["isa"] == "ref"
    assert result["weight_bytes"] < result["peak_rss_bytes"] < len(parents_memory)
    assert saker_json(*call, "--prompt-tokens", 0)["prefill_tps"] is None
    assert saker_json(*call, "--gen-tokens", 0, "--repeat", 2)["decode_tps"] is None
