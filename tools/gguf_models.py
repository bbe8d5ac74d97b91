"""Writes SmolLM2-135M with 4-bit weights as smollm2.gguf into the folder given, for the benchmark's peer wllama."""

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from tools.language_models import SMOLLM2


def read_json(name: str) -> Any:
    return json.loads(Path(hf_hub_download(SMOLLM2, name)).read_text())


def add_settings(writer: Any, config: Any) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokens(gguf: ModuleType, writer: Any, tokenizer: Any) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_add_bos_token(False)


def add_weights(gguf: ModuleType, writer: Any, config: Any) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(hf_hub_download(SMOLLM2, "model.safetensors")).items():
        weights = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring pairs, and the checkpoint pairs the two halves of a head.
            weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q4_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)


def write_model(gguf: ModuleType, file: Path) -> None:
    config = read_json("config.json")
    writer = gguf.GGUFWriter(file, "llama")
    add_settings(writer, config)
    add_tokens(gguf, writer, read_json("tokenizer.json"))
    add_weights(gguf, writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    root = Path(sys.argv[1])
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as packages:
        subprocess.check_call(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", packages, "gguf==0.17.1"]
        )
        sys.path.append(packages)
        write_model(importlib.import_module("gguf"), root / "smollm2.gguf")
