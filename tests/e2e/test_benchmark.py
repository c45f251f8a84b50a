"""The benchmark's harness, on tiny models, with stand-ins for peers that report known speeds."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import gguf
import numpy as np
import pytest
from checkpoints import saker_logits
from support import BUILD, FIXTURES, ROOT, saker_json
from tiny import make_tiny_model

from bench import machine, models, plan, scores, trials, weights
from bench.engines import parse_batched_bench
from bench.system import BenchError

SHAPE = models.QWEN_CONFIG | {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 256,
}
BEFORE, AFTER = (
    "# Before\n<!-- results: written by make bench -->\n",
    "<!-- end of results -->\nEnd\n",
)

# Prefills fastest without flash attention, decodes fastest with it, and refuses one setting.
PEER = """#!/bin/sh
echo "$*" >> "$0.calls"
[ "$1" = --version ] && echo 'version: 7 (abc)' >&2 && exit
case "$*" in *--no-repack*) echo 'unknown flag' >&2; exit 1;; esac
case "$*" in *'-fa off'*) prefill=0.02 decode=1;; *) prefill=0.01 decode=9000000000;; esac
while [ $# -gt 0 ]; do
    case $1 in -npp) pp=${2#*,};; -ntg) tg=${2#*,};; -npl) pl=$2;; esac
    shift
done
echo '|    PP |     TG |    B |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |'
echo "|     1 |      1 | $pl | 0 | 0 | 5 | 0 | 5 |"
echo "| $pp | $tg | $pl | 0 | 0 | $prefill | 0 | $decode |"
"""


@pytest.fixture
def place(tmp_path):
    """A page, and a work folder in which the model `tiny` has every file."""
    (tmp_path / "page.md").write_text(BEFORE + AFTER)
    folder = tmp_path / "tiny"
    weights.write_random_checkpoint(SHAPE, folder / "checkpoint")
    weights.write_gguf(folder / "checkpoint", folder / "Q8_0.gguf")
    return tmp_path


def make_peer(place, script=PEER):
    program = place / "peer" / "llama-batched-bench"
    program.parent.mkdir()
    program.write_text(script)
    program.chmod(0o755)
    return program.parent


def bench(place, *flags, status=0, env=None):
    call = ["--build", BUILD, "--work", place, "--results", place, "--page", place / "page.md"]
    call += ["--models", "tiny", "--threads", 1, "--read-mebibytes", 4, "--steps", 4]
    call += ["--prompt-tokens", 8, "--long-tokens", 80, "--rounds", 1, "--long-rounds", 1]
    call += ["--pause", 0]
    result = subprocess.run(
        [sys.executable, "-m", "bench", *map(str, [*call, *flags])],
        cwd=ROOT,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == status, result.stderr
    return result


def stored(place):
    return json.loads((place / "tiny.json").read_text())


def test_a_peer_runs_each_row_at_its_best_settings_and_is_tried_only_once(place):
    peer = make_peer(place)
    bench(place, "--sections", "8bit", "--llama-cpp", peer, "--rounds", 2)
    prefill, decode = (row["entries"]["llama.cpp"] for row in stored(place)["8bit"]["rows"])
    assert "-fa off" in prefill["settings"]
    assert "-fa on" in decode["settings"]
    assert (prefill["samples"], decode["samples"]) == ([0.02] * 2, [9e9] * 2)
    assert decode["bits"] == pytest.approx(16, abs=0.1)

    page = (place / "page.md").read_text()
    assert "llama.cpp 7 (abc)" in page
    assert "Absent: ik_llama.cpp, OpenVINO." in page
    assert "(1.10x: met)" in page
    assert "0.00x (1.00x: **missed**)" in page
    chart = ElementTree.parse(place / "page-tiny.svg")
    assert {"Saker", "llama.cpp", "llama.cpp 7 (abc)"} <= set(chart.getroot().itertext())

    calls = peer / "llama-batched-bench.calls"
    calls.unlink()
    bench(place, "--sections", "8bit", "--llama-cpp", peer)
    runs = [call for call in calls.read_text().splitlines() if "--no-repack" not in call]
    assert len(runs) == 3  # the version, and one for each row
    assert all("-t 1 " in run and "-ctk f16 -ctv f16" in run for run in runs[1:])


def test_sections_keep_each_other_even_without_their_raw_samples(place):
    bench(place, "--sections", "4bit", "--rounds", 5, "--minutes", 0)
    record = stored(place)["4bit"]
    assert record["rounds"] == 1
    assert [list(row["entries"]) for row in record["rows"]] == [["Saker", "Saker again"]] * 3
    first = (place / "page.md").read_text()
    assert "(1.40x: not measured)" in first

    (place / "tiny.json").unlink()
    bench(place, "--sections", "scaling")
    bench(place, "--sections", "long")
    assert list(stored(place)) == ["scaling", "long"]
    page = (place / "page.md").read_text()
    assert page.startswith(first.removesuffix(AFTER))
    assert page.endswith(AFTER)
    assert page.index("| decode at 80 |") < page.index("| 8 tokens | 80 | Growth |")


def test_a_peer_that_fails_is_shown_and_never_beaten(place):
    peer = make_peer(place, '#!/bin/sh\n[ "$1" = --version ] || { echo broken >&2; exit 3; }\n')
    result = bench(place, "--sections", "8bit", "--ik-llama-cpp", peer, status=1)
    assert result.stderr.endswith("ended with status 3: broken\n")
    page = (place / "page.md").read_text()
    assert page.count("| failed |") == 2
    assert ": met" not in page


def test_quality_reports_what_eval_does(place):
    folder = make_tiny_model(place / "with-text")
    text = place / "wikitext2-test-first-half.txt"
    text.write_text("Some text, of no great interest. " * 20)
    shutil.rmtree(place / "tiny")
    flags = ["--sections", "quality", "--windows", 1, "--use", f"checkpoint={folder}"]
    bench(place, *flags, env={"SAKER_DATA": str(place)})
    call = ["--model", folder, "--bits", 4, "--against", folder, "--text", text]
    assert f"| {saker_json('eval', *call)['kl']:.4f} |" in (place / "page.md").read_text()


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--sections 5bit", 2, "'5bit' is none of 4bit"),
        ("--rounds 0", 2, "not a whole number above 0"),
        ("--use Q8_0.gguf=missing", 1, "missing does not exist"),
        ("--models other", 1, "other is not a known model"),
        ("--llama-cpp missing", 1, "cannot run"),
        ("--sections quality", 1, "needs SAKER_DATA"),
    ],
)
def test_a_wrong_call_leaves_the_page_alone(place, flags, status, words):
    result = bench(place, *flags.split(), status=status, env={"SAKER_DATA": ""})
    assert words in result.stderr.splitlines()[-1]
    assert (place / "page.md").read_text() == BEFORE + AFTER


def test_a_warm_up_line_is_not_taken_for_the_result():
    table = (
        "|    PP |     TG |    B | S_PP t/s | S_TG t/s |\n|---|\n|    64 |  2 |  1 | 9.5 | 3 |\n"
    )
    assert parse_batched_bench(table, plan.Job("long", 64, 2)) == {"prefill": 9.5, "decode": 3}
    with pytest.raises(BenchError, match="no result"):
        parse_batched_bench(table, plan.Job("long", 4096, 2))


def test_the_search_keeps_gains_beyond_the_margin():
    speeds = {("a", "x"): 100, ("b", "x"): 110, ("c", "x"): 105, ("b", "y"): 111}
    assert trials.search((("a", "b", "c"), ("x", "y")), speeds.__getitem__) == ("b", "x")


def test_scores_are_ratios_of_medians_to_the_fastest_peer_and_the_better_bandwidth():
    samples = {
        "Saker": [30, 1, 31],
        "Saker again": [99],
        "llama.cpp": [10, 10, 90],
        "OpenVINO": [20],
    }
    row = {"limit": "read", "cost_of_a_token": 2}
    row["entries"] = {name: {"samples": rates} for name, rates in samples.items()}
    score = scores.score(row, [{"read_small_pages": 60, "read_huge_pages": 80}])
    assert (score.fastest_peer, score.over_fastest) == ("OpenVINO", 1.5)
    assert (score.over_llama_cpp, score.of_limit) == (3, 0.75)


@pytest.mark.parametrize(
    ("name", "count"), [("qwen-shape", 1_543_714_304), ("hybrid-shape", 752_393_024)]
)
def test_a_shape_has_the_published_number_of_parameters(name, count):
    shapes = weights.tensor_shapes(models.RANDOM_MODELS[name])
    assert sum(int(np.prod(shape)) for _, shape in shapes) == count


@pytest.mark.parametrize("joined", [False, True])
def test_the_gguf_copy_of_a_hybrid_model_is_the_same_model(tmp_path, joined):
    sizes = {"num_hidden_layers": 4, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
    sizes |= {name: SHAPE[name] for name in ("hidden_size", "intermediate_size", "vocab_size")}
    weights.write_random_checkpoint(models.HYBRID_CONFIG | sizes, tmp_path / "folder")
    weights.write_gguf(tmp_path / "folder", tmp_path / "copy.gguf", joined)
    tokens = FIXTURES / "qwen3_5-gguf" / "tokens.json"
    original = saker_logits(tmp_path / "folder", tokens, "--exact")
    copy = saker_logits(tmp_path / "copy.gguf", tokens, "--exact")
    assert np.abs(original - copy).max() < 1e-4 < original.std()


def test_work_is_counted_from_the_matrices_that_the_gguf_copy_holds(place):
    checkpoint = place / "tiny" / "checkpoint"
    tensors = {t.name: t for t in gguf.GGUFReader(place / "tiny" / "Q8_0.gguf").tensors}
    original = dict(weights.read_tensors(checkpoint))["model.layers.1.mlp.down_proj.weight"]
    assert tensors["blk.1.ffn_down.weight"].data.tobytes() == original.tobytes()
    matrices = [t for name, t in tensors.items() if name.startswith("blk.") and len(t.shape) == 2]
    products = machine.matrix_products(saker_json("info", checkpoint))
    assert products == sum(matrix.n_elements for matrix in matrices)


def test_saker_times_the_prefill_that_reaches_the_depth(place):
    call = ("bench", "--model", place / "tiny" / "checkpoint", "--prompt-tokens", 0, "--warm-up", 2)
    result = saker_json(*call, "--gen-tokens", 0, "--depth", 8)
    assert (result["prefill_tps"], result["decode_tps"]) == (None, None)
    assert result["depth_tps"] > 0
    assert saker_json(*call, "--gen-tokens", 1)["depth_tps"] is None
