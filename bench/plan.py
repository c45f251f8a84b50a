"""What is measured: the rows of the tables, their work and their targets."""

from dataclasses import dataclass, replace
from typing import Literal

Part = Literal["prefill", "decode"]
Kind = Literal["prefill", "decode", "batch", "long"]
Weights = Literal["4 bits", "8 bits", "Q4_K_M"]
Rates = dict[Part, float]  # tokens a second, all sequences together

SECTIONS = {
    "4bit": "4 bits",
    "long": "A long prompt",
    "8bit": "8 bits",
    "quality": "Quality",
    "scaling": "Scaling",
}
SPEED_SECTIONS = ("4bit", "long", "8bit")
WARM_UP_TOKENS = 64
WARM_UP_STEPS = 4  # as in `saker bench`
SEQUENCES = 8


@dataclass(frozen=True)
class Job:
    """Prefills `prompt` tokens into each of `sequences`, then decodes them together."""

    kind: Kind
    prompt: int
    steps: int
    sequences: int = 1

    @property
    def warm_up_prompt(self) -> int:
        return min(self.prompt, WARM_UP_TOKENS)

    @property
    def warm_up_steps(self) -> int:
        return min(self.steps, WARM_UP_STEPS)

    def for_trial(self) -> "Job":
        return replace(self, prompt=-(-self.prompt // 4)) if self.kind == "long" else self


@dataclass(frozen=True)
class Row:
    title: str
    weights: Weights
    job: Job
    part: Part
    over_fastest: float | None  # the targets: ratios to peers, and a share of the machine's limit
    over_llama_cpp: float | None = None
    of_limit: float | None = None


def rows_of(section: str, prompt: int, long_prompt: int, steps: int) -> list[Row]:
    prefill, decode = Job("prefill", prompt, 0), Job("decode", 1, steps)
    batch = Job("batch", 1, -(-steps // 4), SEQUENCES)
    long = Job("long", long_prompt, -(-steps // 2))
    return {
        "4bit": [
            Row(f"prefill {prompt:,}", "4 bits", prefill, "prefill", 1.4, over_llama_cpp=2.5),
            Row("decode", "4 bits", decode, "decode", 1.2, of_limit=0.85),
            Row(f"{SEQUENCES} sequences", "4 bits", batch, "decode", 1.4),
            Row(f"prefill {prompt:,}, Q4_K_M file", "Q4_K_M", prefill, "prefill", 1.1),
            Row("decode, Q4_K_M file", "Q4_K_M", decode, "decode", 1.0),
        ],
        "long": [
            Row(f"prefill {long_prompt:,}", "4 bits", long, "prefill", 1.3),
            Row(f"decode at {long_prompt:,}", "4 bits", long, "decode", 1.3),
        ],
        "8bit": [
            Row(f"prefill {prompt:,}, 8 bits", "8 bits", prefill, "prefill", 1.1),
            Row("decode, 8 bits", "8 bits", decode, "decode", 1.0),
        ],
    }[section]


def for_hybrid_model(row: Row) -> Row:
    """A hybrid model has two targets of its own, and no others."""
    targets: dict[Kind, float] = {"prefill": 1.3, "decode": 1.15}
    target = targets.get(row.job.kind) if row.weights == "4 bits" else None
    return replace(row, over_fastest=target, over_llama_cpp=None, of_limit=None)
