"""Times one attention layer of GLM-5.2's shape, with an indexer and random weights.

python3 -m bench.latent FOLDER [--mla rebuilt] [--depths N...] [--prompts N...]

The model is written to FOLDER on the first run. Its MLP and vocabulary are too small to count.
"""

import argparse
import json
import sys
import time
from pathlib import Path

from bench.hybrid import Shapes
from bench.system import ROOT, BenchError, cpu_name, run, run_json, say, write_text
from bench.weights import write_random_tensors

WIDTH, HEADS, SMALL = 6144, 64, 32
QUERY_RANK, LATENT, PLAIN, ROTARY, VALUE = 2048, 512, 192, 64, 256
INDEX_HEADS, INDEX_SIZE = 32, 128
CONFIG = {  # the family's defaults give the other sizes
    "model_type": "glm_moe_dsa",
    "num_hidden_layers": 1,
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "intermediate_size": SMALL,
    "vocab_size": SMALL,
    "tie_word_embeddings": True,
}
LAYER: dict[str, tuple[int, ...]] = {
    "input_layernorm": (WIDTH,),
    "self_attn.q_a_proj": (QUERY_RANK, WIDTH),
    "self_attn.q_a_layernorm": (QUERY_RANK,),
    "self_attn.q_b_proj": (HEADS * (PLAIN + ROTARY), QUERY_RANK),
    "self_attn.kv_a_proj_with_mqa": (LATENT + ROTARY, WIDTH),
    "self_attn.kv_a_layernorm": (LATENT,),
    "self_attn.kv_b_proj": (HEADS * (PLAIN + VALUE), LATENT),
    "self_attn.o_proj": (WIDTH, HEADS * VALUE),
    "self_attn.indexer.wq_b": (INDEX_HEADS * INDEX_SIZE, QUERY_RANK),
    "self_attn.indexer.wk": (INDEX_SIZE, WIDTH),
    "self_attn.indexer.k_norm": (INDEX_SIZE,),
    "self_attn.indexer.weights_proj": (INDEX_HEADS, WIDTH),
    "post_attention_layernorm": (WIDTH,),
    "mlp.gate_proj": (SMALL, WIDTH),
    "mlp.up_proj": (SMALL, WIDTH),
    "mlp.down_proj": (WIDTH, SMALL),
}


def shapes() -> Shapes:
    yield "model.embed_tokens.weight", (SMALL, WIDTH)
    yield "model.norm.weight", (WIDTH,)
    yield "model.layers.0.self_attn.indexer.k_norm.bias", (INDEX_SIZE,)
    for module, shape in LAYER.items():
        yield f"model.layers.0.{module}.weight", shape


def prompt_seconds(saker: Path, model: list[str], folder: Path, count: int) -> float:
    """`saker bench` would not do: in a last layer, only rows that want logits attend."""
    write_text(folder / "ids.json", json.dumps([i % SMALL for i in range(count)]))
    files = ["--tokens", str(folder / "ids.json"), "--logits-out", str(folder / "logits.f32")]
    start = time.perf_counter()
    run([str(saker), "eval", *model, *files, "--chunk", str(count)])
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--saker", type=Path, default=ROOT / "build" / "saker")
    parser.add_argument("--bits", default="4")
    parser.add_argument("--depths", type=int, nargs="*", default=[0, 2000, 16384])
    parser.add_argument("--prompts", type=int, nargs="*", default=[512, 2048])
    parser.add_argument("--tokens", default="16", help="decoded in each of five runs")
    options, flags = parser.parse_known_args()
    if not (options.folder / "model.safetensors").exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        write_random_tensors(CONFIG, list(shapes()), options.folder)
    model = ["--model", str(options.folder), "--bits", options.bits, *flags]
    prompt_seconds(options.saker, model, options.folder, 2)  # quantizes
    say(cpu_name())
    for depth in options.depths:
        sizes = ["--prompt-tokens", "0", "--gen-tokens", options.tokens, "--depth", str(depth)]
        result = run_json([str(options.saker), "bench", *model, *sizes, "--repeat", "5", "--json"])
        milliseconds, megabytes = 1000 / result["decode_tps"], result["weight_bytes"] / 1e6
        print(f"a token after {depth}: {milliseconds:.1f} ms, with {megabytes:.0f} MB of weights")
    for count in options.prompts:
        seconds = prompt_seconds(options.saker, model, options.folder, count)
        print(f"a prompt of {count} in one step: {1000 * seconds / count:.2f} ms a token")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
