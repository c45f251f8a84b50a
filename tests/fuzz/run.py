"""Runs the fuzz targets, each for some seconds of processor time. `make fuzz` calls this."""

import argparse
import json
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / name) for name in ["e2e", "fuzz"])

import model_seeds
import text_seeds
from decisions import make_model
from replies import train_tokenizer
from support import FIXTURES, ROOT

MODEL_CODE = "src/format/*.c", "src/model/**/*.c"

# For each target: what yields its seeds, and the source whose strings make its dictionary.
TARGETS = {
    "safetensors": (model_seeds.safetensors, MODEL_CODE),
    "gguf": (model_seeds.gguf, ["src/format/gguf/*.c", "src/text/tokenizer/from_gguf.c"]),
    "packed": (model_seeds.packed, MODEL_CODE),
    "state": (model_seeds.state, []),
    "tokenizer": (model_seeds.tokenizer, ["src/text/tokenizer/*.c"]),
    "jinja": (text_seeds.jinja, ["src/text/template/*.c", "src/text/chat/*.c"]),
    "schema": (text_seeds.schema, ["src/decode/grammar/**/*.c", "src/engine/decide/*.c"]),
    "calls": (text_seeds.calls, ["src/text/reply/*.c", "src/decode/grammar/schema/*.c"]),
    "csv": (text_seeds.csv, ["app/cli/table/*.c"]),
}
NUMBERS = ["-1", "1e308", "1e-320", "NaN", *(str(2**n - 1) for n in (16, 24, 31, 32, 63, 64))]
SYNTAX = ["null", "true", "[]", "{}", "\\u0000", "\\ud800", "{{", "}}", "{%", "%}", "\r\n"]


def write_assets(folder):
    """The models and tokenizers that some targets need beside their input."""
    folder.mkdir(parents=True)
    make_model(folder / "model")
    for name in model_seeds.STATE_FIXTURES:
        (folder / name).symlink_to(FIXTURES / name)
    templates = {f"calls-{i}": f"</think>{reply}" for i, reply in enumerate(text_seeds.REPLIES)}
    for name, template in (templates | {"plain": ""}).items():
        (folder / name).mkdir()
        train_tokenizer(text_seeds.MARKERS, "special", folder / name / "tokenizer.json")
        config = {"eos_token": "<|im_end|>", "chat_template": "{#" + template + "#}{{ tools }}"}
        (folder / name / "tokenizer_config.json").write_text(json.dumps(config))


def prepare(target, scratch):
    """Returns the program's own flags."""
    write_assets(scratch / "assets")
    (scratch / "assets" / "words").write_text("\n".join(["", "a", *words_of(target), ""]))
    return [f"--target={target}", f"--assets={scratch / 'assets'}", f"--scratch={scratch}"]


def write_seeds(target, folder):
    folder.mkdir(parents=True)
    for number, seed in enumerate(TARGETS[target][0]()):
        (folder / str(number)).write_bytes(seed)


def words_of(target):
    words = set()
    for pattern in TARGETS[target][1]:
        for source in ROOT.glob(pattern):
            strings = re.findall(r'(?<!#include )"((?:[^"\\\n]|\\.)*)"', source.read_text())
            short = [string for string in strings if len(string) < 80 and "%" not in string]
            words.update(word for string in short for word in re.findall(r"[^\s\\]{2,}", string))
    return sorted(words)


def write_dictionary(target, path):
    words = [*NUMBERS, *SYNTAX, *words_of(target)]
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    path.write_text("".join(f'"{word}"\n' for word in escaped))


def fuzz(program, target, work, seconds):
    """Returns whether it ended clean. The corpus stays, so the next run goes on from it."""
    seeds, corpus, dictionary = (work / kind / target for kind in ["seeds", "corpus", "words"])
    shutil.rmtree(seeds, ignore_errors=True)
    write_seeds(target, seeds)
    corpus.mkdir(parents=True, exist_ok=True)
    dictionary.parent.mkdir(exist_ok=True)
    write_dictionary(target, dictionary)
    log = work / f"{target}.log"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, log.open("w") as output:
        command = [program, *prepare(target, Path(scratch))]
        command += [f"-dict={dictionary}", "-timeout=0", "-close_fd_mask=2", "-mutate_depth=3"]
        command += [f"-artifact_prefix={work}/{target}-", "-entropic_scale_per_exec_time=1"]
        command += ["-rss_limit_mb=4096", "-print_final_stats=1", "-report_slow_units=100000"]
        limit = seconds, resource.RLIM_INFINITY
        status = subprocess.call(
            [*command, corpus, seeds],
            stdout=output,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, limit),
        )
    text = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or ["no"]
    edges = re.findall(r" cov: (\d+)", text) or ["no"]
    outcome = f"FAILED: see {log}" if status else "clean"
    print(f"{target}: {runs[-1]} inputs, {edges[-1]} edges, {outcome}", flush=True)
    return status == 0


def replay(program, target, inputs):
    with tempfile.TemporaryDirectory() as scratch:
        return subprocess.call([program, *prepare(target, Path(scratch)), *inputs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--replay", nargs="+", metavar="FILE", help="run only these inputs")
    parser.add_argument("--program", type=Path, default=ROOT / "build/fuzz/tests/fuzz/fuzz")
    parser.add_argument("--work", type=Path, default=ROOT / "build/fuzz/work")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}")
    if options.replay and len(options.targets) != 1:
        parser.error("--replay needs one target")
    if options.replay:
        sys.exit(replay(options.program, options.targets[0], options.replay))
    targets = options.targets or TARGETS
    clean = [fuzz(options.program, each, options.work, options.seconds) for each in targets]
    sys.exit(not all(clean))


if __name__ == "__main__":
    main()
