"""The models, and each engine's files of them, which are made once in a work folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import hybrid, weights
from bench.system import ROOT, BenchError, read_json, replacing, run, say

SMOLLM2 = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QWEN_CONFIG = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "hidden_act": "silu",
    "hidden_size": 1536,
    "intermediate_size": 8960,
    "num_hidden_layers": 28,
    "num_attention_heads": 12,
    "num_key_value_heads": 2,
    "vocab_size": 151936,
    "max_position_embeddings": 32768,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
    "torch_dtype": "bfloat16",
}
HYBRID_CONFIG = {
    "architectures": ["Qwen3_5ForCausalLM"],
    "model_type": hybrid.FAMILY,
    "hidden_act": "silu",
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "full_attention_interval": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_conv_kernel_dim": 4,
    "vocab_size": 248320,
    "max_position_embeddings": 262144,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e7,
    "tie_word_embeddings": True,
    "torch_dtype": "bfloat16",
}
RANDOM_MODELS = {"qwen-shape": QWEN_CONFIG, "hybrid-shape": HYBRID_CONFIG}
TITLES = {
    "smollm2": "SmolLM2-1.7B-Instruct",
    "qwen-shape": "Qwen2.5-1.5B's shape, random weights",
    "hybrid-shape": "Qwen3.5-0.8B's shape, random weights",
}
FILES = (
    "checkpoint",
    "bf16.gguf",
    "Q4_K_M.gguf",
    "Q8_0.gguf",
    "openvino-int4",
    "openvino-int8",
)
CALIBRATION_TEXT = ROOT / "src" / "engine" / "calibration.txt"
NO_TELEMETRY = {"CI": "true", "NNCF_CI": "1"}  # OpenVINO's tools report their use otherwise
EXPORT_FLAGS = {
    "int4": ["--weight-format", "int4", "--group-size", "64", "--ratio", "1"],
    "int8": ["--weight-format", "int8"],
}


def gguf_name(kind: str, joined: bool) -> str:
    return f"{kind}-joined.gguf" if joined else f"{kind}.gguf"


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    saker: Path
    llama_tools: Path | None  # llama.cpp's binaries, which quantize
    threads: int

    @property
    def title(self) -> str:
        return TITLES.get(self.name, self.name)

    @property
    def has_tokenizer(self) -> bool:
        return (self.checkpoint() / "tokenizer.json").exists()

    @property
    def is_hybrid(self) -> bool:
        return read_json(self.checkpoint() / "config.json").get("model_type") == hybrid.FAMILY

    def adopt(self, name: str, source: Path) -> None:
        """Links a file that exists already, in the place of one that would be made."""
        if not source.exists():
            raise BenchError(f"{source} does not exist")
        if (self.folder / name).resolve() != source.resolve():
            with replacing(self.folder / name) as draft:
                draft.symlink_to(source.resolve())

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if path.is_symlink() and not path.exists():
            raise BenchError(f"{path} links to {path.readlink()}, which does not exist")
        if not path.exists():
            say(f"making {path}")
            with replacing(path) as draft:
                make(draft)
        return path

    def checkpoint(self) -> Path:
        return self.made("checkpoint", self.make_checkpoint).resolve()

    def make_checkpoint(self, path: Path) -> None:
        if self.name == "smollm2":
            path.symlink_to(run([self.saker, "pull", SMOLLM2]).stdout.strip())
        elif self.name in RANDOM_MODELS:
            weights.write_random_checkpoint(RANDOM_MODELS[self.name], path)
        else:
            raise BenchError(f"{self.name} is not a known model; add --use checkpoint=FOLDER")

    def gguf(self, kind: str, joined: bool = False) -> Path | None:
        """Gives None if the file is not there and llama.cpp is not there to make it."""
        name = gguf_name(kind, joined)
        if not self.llama_tools:
            return self.folder / name if (self.folder / name).exists() else None
        tools = self.llama_tools
        return self.made(name, lambda path: self.quantize(tools, kind, joined, path))

    def quantize(self, tools: Path, kind: str, joined: bool, path: Path) -> None:
        source = self.made(
            gguf_name("bf16", joined),
            lambda path: weights.write_gguf(self.checkpoint(), path, joined),
        )
        flags: list[object] = []
        if kind == "Q4_K_M" and self.has_tokenizer:
            measure = [tools / "llama-imatrix", "-m", source, "-f", CALIBRATION_TEXT, "--no-ppl"]
            measure += ["--chunks", "8", "-t", str(self.threads), "-o"]
            flags = ["--imatrix", self.made("imatrix.gguf", lambda path: run([*measure, path]))]
        run([tools / "llama-quantize", *flags, source, path, kind, self.threads])

    def openvino(self, kind: str, python: Path) -> Path | None:
        """Gives None if the export is not there and cannot be made."""
        name, exporter = f"openvino-{kind}", python.with_name("optimum-cli")
        if not (self.folder / name).exists() and not (exporter.exists() and self.has_tokenizer):
            return None
        export = [exporter, "export", "openvino", "--task", "text-generation-with-past"]
        export += ["--model", self.checkpoint(), *EXPORT_FLAGS[kind]]
        return self.made(name, lambda path: run([*export, path], NO_TELEMETRY))
