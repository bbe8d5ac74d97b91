"""Writes cases: folders in ONNX's test-data layout, with ONNX Runtime's results as the expected values."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import numpy_helper

type Tensors = Mapping[str, NDArray[Any]]

# Each kind of product, with the position of its second operand.
PRODUCTS = {
    "Conv": 1,
    "Gemm": 1,
    "LSTM": 1,
    "MatMul": 1,
    "MatMulInteger": 1,
    "MatMulNBits": 1,
    "QGemm": 3,
    "QLinearConv": 3,
}


def run(model: onnx.ModelProto, data_sets: Sequence[Tensors]) -> list[Tensors]:
    """Runs the model as it is written: ONNX Runtime's own rewrites are off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, feeds), strict=True)) for feeds in data_sets]


def count_multiply_adds(model: onnx.ModelProto, feeds: Tensors) -> int:
    """What the convolutions and matrix products cost when computed directly."""
    products = [node for node in model.graph.node if node.op_type in PRODUCTS]
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    operands = {name for node in products for name in [*node.input[:4], node.output[0]] if name}
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in operands)
    values = run(probe, [feeds])[0]

    total = 0
    for node in products:
        left, right, result = values[node.input[0]], values[node.input[PRODUCTS[node.op_type]]], values[node.output[0]]
        if node.op_type in ("Conv", "QLinearConv"):
            total += result.size * math.prod(right.shape[1:])
        elif node.op_type in ("Gemm", "QGemm"):
            total += left.size * result.shape[1]
        elif node.op_type == "LSTM":
            total += math.prod(left.shape[:2]) * (right.size + values[node.input[2]].size)
        else:
            total += result.size * left.shape[-1]
    return total


def read_feeds(folder: Path, index: int = 0) -> Tensors:
    """The inputs of one of a case's data sets."""
    tensors = map(onnx.load_tensor, sorted(folder.glob(f"test_data_set_{index}/input_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def write_case(folder: Path, data_sets: Sequence[Tensors], tolerance_of_max: float = 0.001) -> None:
    """Completes a folder that holds model.onnx. The first data set is the one that gets timed."""
    model = onnx.load(folder / "model.onnx")
    for index, (feeds, outputs) in enumerate(zip(data_sets, run(model, data_sets), strict=True)):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir(exist_ok=True)
        for role, tensors in (("input", feeds), ("output", outputs)):
            for position, (name, value) in enumerate(tensors.items()):
                onnx.save_tensor(numpy_helper.from_array(value, name), data_set / f"{role}_{position}.pb")
    facts = {"tolerance_of_max": tolerance_of_max, "multiply_adds": count_multiply_adds(model, data_sets[0])}
    (folder / "data.json").write_text(json.dumps(facts) + "\n")
    print(f"{folder}: {facts['multiply_adds'] / 1e6:,.0f} million multiply-adds")
