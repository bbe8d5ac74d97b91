"""Exports SmolLM2-135M with its cache in float32, float16, 4 bits and int8, as cases in the folder given.

Each case has a prompt, and the token after it. Beside the cases goes text.json, with the tokens of a public text and
the perplexities that ONNX Runtime gives it.
"""

import json
import logging
import math
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Mapping, Sequence
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from tokenizers import Tokenizer

from tools.cases import Tensors, run, write_case

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"

# The text is the start of three chapters of Python's reference, which comes with Python.
CHAPTERS = ["objects", "naming", "debugger"]
CHAPTER_TOKENS = 512

# As fractions of each output's largest magnitude. int8's holds for the logits alone: over 14 inputs, ONNX Runtime with
# and without its rewrites differs from itself by up to 0.29 there, and by up to 1.0 in the cache.
TOLERANCES = {"float32": 0.001, "float16": 0.02, "int4": 0.001, "int8": 0.4}


def install_optimum(folder: Path) -> Path:
    """Makes an environment that adds Optimum's packages to this one, and returns Optimum's program."""
    venv.create(folder, system_site_packages=True, symlinks=True)
    python = folder / "bin/python"
    requirements = Path(__file__).with_name("language-requirements.txt")
    subprocess.check_call([python, "-sm", "pip", "install", "--quiet", "--no-compile", "--requirement", requirements])
    return folder / "bin/optimum-cli"


def export(optimum: Path, dtype: str, file: Path) -> None:
    options = ["--model", SMOLLM2, "--task", "text-generation-with-past", "--opset", "18", "--dtype", dtype]
    with tempfile.TemporaryDirectory() as scratch:
        # Optimum's own comparison with PyTorch only warns, and by default of mere rounding.
        subprocess.check_call([optimum, "export", "onnx", *options, "--atol", "0.1", scratch])
        shutil.move(Path(scratch) / "model.onnx", file)


def write_int4(original: Path, file: Path) -> None:
    quantiser = MatMulNBitsQuantizer(onnx.load(original), block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(file))


def write_int8(original: Path, file: Path) -> None:
    operators = ["MatMul", "Gather"]
    quantize_dynamic(original, file, op_types_to_quantize=operators, weight_type=QuantType.QInt8, reduce_range=True)


def empty_cache(model: onnx.ModelProto) -> Tensors:
    cache = {}
    for value in model.graph.input:
        if value.name.startswith("past_key_values"):
            tensor = value.type.tensor_type
            _, heads, _, width = (dim.dim_value for dim in tensor.shape.dim)
            cache[value.name] = np.zeros((1, heads, 0, width), onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return cache


def feeds_for(tokens: Sequence[int], cache: Tensors) -> Tensors:
    past = next(iter(cache.values())).shape[2]
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "position_ids": np.arange(past, past + len(tokens), dtype=np.int64)[None],
        **cache,
    }


def first_steps(model: onnx.ModelProto, prompt: Sequence[int]) -> list[Tensors]:
    """The feeds for the prompt, and for the likeliest token after it."""
    cache = empty_cache(model)
    names = [value.name for value in model.graph.input]

    def feeds(tokens: Sequence[int], past: Tensors) -> Tensors:
        return {name: value for name, value in feeds_for(tokens, past).items() if name in names}

    first = feeds(prompt, cache)
    [outputs] = run(model, [first])
    cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}
    return [first, feeds([outputs["logits"][0, -1].argmax()], cache)]


def perplexity(model: onnx.ModelProto, passages: Sequence[Sequence[int]]) -> float:
    results = run(model, [feeds_for(tokens, empty_cache(model)) for tokens in passages])
    logits = torch.cat([torch.from_numpy(outputs["logits"][0, :-1]) for outputs in results])
    following = torch.tensor([token for tokens in passages for token in tokens[1:]])
    return math.exp(torch.nn.functional.cross_entropy(logits.float(), following).item())


def write_models(files: Mapping[str, Path]) -> None:
    for file in files.values():
        file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        optimum = install_optimum(Path(scratch))
        export(optimum, "fp32", files["float32"])
        export(optimum, "fp16", files["float16"])
    write_int4(files["float32"], files["int4"])
    write_int8(files["float32"], files["int8"])


def write_cases(files: Mapping[str, Path], text: Path) -> None:
    tokenizer = Tokenizer.from_pretrained(SMOLLM2)
    passages = [tokenizer.encode(topics[chapter]).ids[:CHAPTER_TOKENS] for chapter in CHAPTERS]
    perplexities = {}
    for form, file in files.items():
        model = onnx.load(file)
        write_case(file.parent, first_steps(model, tokenizer.encode(PROMPT).ids), TOLERANCES[form])
        perplexities[form] = perplexity(model, passages)
        print(f"{file.parent}: perplexity {perplexities[form]:.3f}")
    text.write_text(json.dumps({"perplexities": perplexities, "passages": passages}) + "\n")


if __name__ == "__main__":
    # The quantisers report every node.
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    root = Path(sys.argv[1])
    models = {form: root / f"smollm2_{form}/model.onnx" for form in TOLERANCES}
    write_models(models)
    write_cases(models, root / "text.json")
