"""Times one job on OpenVINO GenAI. It runs in the peer's own Python, so it stands alone.

usage: openvino_worker.py version
       openvino_worker.py FOLDER THREADS SEQUENCES WARM_PROMPT WARM_STEPS PROMPT STEPS [KEY=VALUE]
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import openvino_genai

RANDOM = np.random.default_rng(0)


def measure(pipeline: Any, vocabulary: int, sequences: int, prompt: int, steps: int) -> object:
    """Fresh tokens each time, so that no prefix is found in a cache."""
    ids = RANDOM.integers(vocabulary, size=(sequences, prompt), dtype=np.int64)
    mask = np.ones_like(ids)
    inputs = openvino_genai.TokenizedInputs(openvino.Tensor(ids), openvino.Tensor(mask))
    config = openvino_genai.GenerationConfig(max_new_tokens=steps + 1, ignore_eos=True)
    result = pipeline.generate(inputs, config)
    if [len(tokens) for tokens in result.tokens] != [steps + 1] * sequences:
        sys.exit("OpenVINO did not generate the tokens that were asked for")
    times = result.perf_metrics.raw_metrics.m_new_token_times  # milliseconds, one for each step
    if len(times) != steps + 1:
        sys.exit(f"OpenVINO timed {len(times)} steps, and not {steps + 1}")
    return {
        "prefill": 1000 * sequences * prompt / result.perf_metrics.get_ttft().mean,
        "decode": 1000 * sequences * steps / (times[-1] - times[0]) if steps else 0.0,
    }


def main(arguments: list[str]) -> object:
    if arguments == ["version"]:
        return {"version": openvino_genai.__version__.split("-")[0]}
    folder = Path(arguments[0])
    threads, sequences, warm_prompt, warm_steps, prompt, steps = map(int, arguments[1:7])
    properties: dict[str, object] = {"INFERENCE_NUM_THREADS": threads, "KV_CACHE_PRECISION": "f16"}
    for key, _, value in (setting.partition("=") for setting in arguments[7:]):
        properties[key] = int(value) if value.isdigit() else value
    pipeline = openvino_genai.LLMPipeline(folder, "CPU", **properties)
    vocabulary = json.loads((folder / "config.json").read_text())["vocab_size"]
    measure(pipeline, vocabulary, sequences, warm_prompt, warm_steps)
    return measure(pipeline, vocabulary, sequences, prompt, steps)


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1:])))
