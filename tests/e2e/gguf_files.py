"""Writing GGUF files with the `gguf` package, in the way that llama.cpp's converter does."""

import json
import re
from dataclasses import dataclass, field

import gguf
import numpy as np
from checkpoints import read_safetensors
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType
from support import FIXTURES

MIXED = FIXTURES / "gguf-mixed" / "model.gguf"
SHAPE_KEYS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "expert_count": "num_local_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_feed_forward_length": "moe_intermediate_size",
}


@dataclass
class Model:
    architecture: str = "llama"
    metadata: dict = field(default_factory=dict)
    tensors: dict = field(default_factory=dict)  # name -> (array as the file holds it, type)

    def write(self, path, tensors_a_part=0, alignment=None):
        """Returns the path of the file, or of its first part."""
        writer = gguf.GGUFWriter(path, self.architecture, split_max_tensors=tensors_a_part)
        if alignment:
            writer.add_custom_alignment(alignment)
        for key, value in self.metadata.items():
            writer.add_key_value(key, value, GGUFValueType.get_type(value))
        for name, (data, kind) in self.tensors.items():
            writer.add_tensor(name, data, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return writer.format_shard_names(path)[0]


def read_mixed():
    reader = gguf.GGUFReader(MIXED)
    keys = [key for key in reader.fields if key.startswith(("llama.", "tokenizer."))]
    metadata = {key: reader.fields[key].contents() for key in keys}
    tensors = {tensor.name: (tensor.data, tensor.tensor_type) for tensor in reader.tensors}
    return Model("llama", metadata, tensors)


def read_floats(folder):
    for path in sorted(folder.glob("*.safetensors")):
        header, data = read_safetensors(path)
        header.pop("__metadata__", None)
        for name, entry in header.items():
            raw = np.frombuffer(data[slice(*entry["data_offsets"])], np.uint8)
            kind = Type[entry["dtype"]]
            yield name, gguf.dequantize(raw, kind).reshape(entry["shape"]), kind


def stack_experts(tensors):
    stacks = {}
    for name, values, kind in tensors:
        if found := re.fullmatch(r"(.*\.experts)\.(\d+)(.*)", name):
            stacks.setdefault((found[1] + found[3], kind), {})[int(found[2])] = values
        else:
            yield name, values, kind
    for (name, kind), experts in stacks.items():
        yield name, np.stack([experts[i] for i in range(len(experts))]), kind


def llama3_divisors(rope, head_size):
    turns = rope["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size) / (2 * np.pi)
    turns *= rope["original_max_position_embeddings"]
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((turns - low) / (high - low), 0, 1)
    return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)


def gemma3_settings(config):
    return {
        "attention.sliding_window": config["sliding_window"],
        "attention.sliding_window_pattern": config["layer_types"].index("full_attention") + 1,
        "rope.freq_base_swa": config["rope_parameters"]["sliding_attention"]["rope_theta"],
        "final_logit_softcapping": config["final_logit_softcapping"],
    }


def from_fixture(fixture):
    """A float fixture with the values that it has, so that its stored logits hold."""
    config = json.loads((FIXTURES / fixture / "config.json").read_text())
    family = config["model_type"].removesuffix("_text").replace("_moe", "moe")
    settings = {key: config[name] for key, name in SHAPE_KEYS.items() if name in config}
    rope = config.get("rope_parameters") or config["rope_scaling"] | config
    if family == "gemma3":
        settings |= gemma3_settings(config)
        rope = rope["full_attention"]
    settings["rope.freq_base"] = rope["rope_theta"]
    model = Model(family)
    scaling = rope.get("rope_type") or rope["type"]
    if scaling == "llama3":
        model.tensors["rope_freqs.weight"] = llama3_divisors(rope, config["head_dim"]), Type.F32
    elif scaling != "default":
        settings |= {"rope.scaling.type": scaling, "rope.scaling.factor": rope["factor"]}
    if scaling == "yarn":
        settings["rope.scaling.original_context_length"] = rope["original_max_position_embeddings"]
    model.metadata = {f"{family}.{key}": value for key, value in settings.items()}

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config["num_hidden_layers"])
    for name, values, kind in stack_experts(read_floats(FIXTURES / fixture)):
        if name == "lm_head.weight" and config["tie_word_embeddings"]:
            continue
        if family == "llama" and re.search(r"\.[qk]_proj\.", name):
            halves = values.reshape(len(values) // config["head_dim"], 2, -1, values[0].size)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if family == "gemma3" and name.endswith("norm.weight"):
            values = values + 1
        kind = kind if values.ndim >= 2 else Type.F32
        model.tensors[names.get_name(name, (".weight", ".bias"))] = (
            gguf.quantize(values, kind),
            kind,
        )
    return model


def byte_level_metadata(config, pre):
    """The keys that stand for a tokenizer.json."""
    tokens = sorted(config["model"]["vocab"], key=config["model"]["vocab"].get)
    tokens += [
        added["content"] for added in config["added_tokens"] if added["content"] not in tokens
    ]
    types = {
        added["content"]: gguf.TokenType.CONTROL
        if added["special"]
        else gguf.TokenType.USER_DEFINED
        for added in config["added_tokens"]
    }
    merges = config["model"]["merges"]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": [*tokens, "[PAD]"],
        "tokenizer.ggml.token_type": [
            *(int(types.get(token, gguf.TokenType.NORMAL)) for token in tokens),
            int(gguf.TokenType.UNUSED),
        ],
        "tokenizer.ggml.merges": [m if isinstance(m, str) else " ".join(m) for m in merges],
        "tokenizer.ggml.bos_token_id": 1,
    }
