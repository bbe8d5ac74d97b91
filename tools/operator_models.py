"""Writes single operators at sizes that real models use, with open sizes, as cases in the folder given."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tools.data_sets import write_data_sets

random = np.random.default_rng(0)

type Case = tuple[str, list[onnx.NodeProto], dict[str, Any], dict[str, Any]]


def normal(*shape: int) -> Any:
    return random.normal(size=shape).astype(np.float32)


def uniform(high: float, *shape: int) -> Any:
    return random.uniform(0, high, shape).astype(np.float32)


def node(op: str, inputs: str, outputs: str = "y", **attributes: Any) -> onnx.NodeProto:
    domain = "ai.onnx.ml" if op.startswith("Tree") else None
    return helper.make_node(op, inputs.split(" "), outputs.split(), domain=domain, **attributes)


def boxes(count: int, span: float) -> Any:
    corners = uniform(span * 0.7, count, 2)
    return np.concatenate([corners, corners + 4 + uniform(span * 0.25, count, 2)], 1)


def forest(trees: int, depth: int, features: int) -> onnx.NodeProto:
    """Full trees, in which node k has the children 2k + 1 and 2k + 2."""
    numbers = np.tile(np.arange(2 ** (depth + 1) - 1), trees)
    owners = np.cumsum(numbers == 0) - 1
    is_leaf = numbers >= 2**depth - 1
    lists = {
        "nodes_treeids": owners,
        "nodes_nodeids": numbers,
        "nodes_featureids": random.integers(0, features, len(numbers)),
        "nodes_values": normal(len(numbers)) / 2,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * numbers + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * numbers + 2),
        "target_treeids": owners[is_leaf],
        "target_nodeids": numbers[is_leaf],
        "target_ids": 0 * numbers[is_leaf],
        "target_weights": normal(int(is_leaf.sum())),
    }
    return node("TreeEnsembleRegressor", "x", n_targets=1, **{name: values.tolist() for name, values in lists.items()})


def searches() -> Iterator[Case]:
    limits = {"most": np.array([100]), "overlap": np.float32([0.5]), "least": np.float32([0.25])}
    found = {"boxes": boxes(8400, 640)[None], "scores": uniform(1, 1, 80, 8400) ** 8000}
    yield "non_max_suppression", [node("NonMaxSuppression", "boxes scores most overlap least")], found, limits
    yield "sort", [node("TopK", "x k", "y places")], {"x": normal(1, 100_000)}, {"k": np.array([100_000])}
    yield "top_50", [node("TopK", "x k", "y places")], {"x": normal(8, 50_000)}, {"k": np.array([50])}
    yield "argmax_over_channels", [node("ArgMax", "x", axis=1)], {"x": normal(1, 21, 256, 256)}, {}
    yield "unique", [node("Unique", "x", "y first inverse counts")], {"x": random.integers(0, 5000, 100_000)}, {}
    scattered = {
        "x": normal(2000, 64),
        "at": random.integers(0, 2000, (10_000, 1)).repeat(64, 1),
        "u": normal(10_000, 64),
    }
    yield "scatter_add", [node("ScatterElements", "x at u", reduction="add")], scattered, {}
    nodes = [node("Greater", "x high", "mask"), node("NonZero", "mask", "places"), node("Transpose", "places", "at")]
    yield "non_zero_gather", [*nodes, node("GatherND", "x at")], {"x": normal(80, 8400)}, {"high": np.float32(2)}
    wood = forest(500, 10, 30)
    yield "forest_1000_rows", [wood], {"x": normal(1000, 30)}, {}
    yield "forest_one_row", [wood], {"x": normal(1, 30)}, {}


def signals() -> Iterator[Case]:
    both = [node("DFT", "x  rows", "half"), node("DFT", "half  columns")]
    yield "dft_two_axes", both, {"x": normal(2, 256, 256, 1)}, {"rows": np.array(1), "columns": np.array(2)}
    yield "dft_3000", [node("DFT", "x")], {"x": normal(8, 3000, 1)}, {}
    yield "dft_prime_4099", [node("DFT", "x")], {"x": normal(8, 4099, 2)}, {}
    frames = {"hop": np.array(1024), "window": np.hanning(4096).astype(np.float32)}
    yield "stft", [node("STFT", "x hop window")], {"x": normal(1, 220_500, 1)}, frames
    dilated = node("Conv", "x w", dilations=[5], pads=[15, 15])
    yield "dilated_conv_1d", [dilated], {"x": normal(1, 64, 4000)}, {"w": normal(64, 64, 7)}
    upward = node("ConvTranspose", "x w", strides=[8], pads=[4, 4])
    yield "transposed_conv_1d", [upward], {"x": normal(1, 128, 500)}, {"w": normal(128, 64, 16)}
    yield (
        "gru",
        [node("GRU", "x w r", hidden_size=128, linear_before_reset=1)],
        {"x": normal(200, 1, 64)},
        {"w": normal(1, 384, 64) / 8, "r": normal(1, 384, 128) / 12},
    )


def pictures() -> Iterator[Case]:
    regions = {"x": normal(1, 64, 100, 150), "rois": boxes(100, 100), "images": np.zeros(100, np.int64)}
    yield "roi_align", [node("RoiAlign", "x rois images", output_height=7, output_width=7)], regions, {}
    yield (
        "grid_sample",
        [node("GridSample", "x grid")],
        {"x": normal(1, 32, 128, 128), "grid": uniform(2, 1, 128, 128, 2) - 1},
        {},
    )
    cubic = node("Resize", "x   sizes", mode="cubic", antialias=1)
    yield "resize_antialiased", [cubic], {"x": uniform(1, 1, 3, 540, 960)}, {"sizes": np.array([1, 3, 224, 224])}
    features = {"x": normal(1, 64, 96, 96)}
    twice = {"scales": np.float32([1, 1, 2, 2])}
    yield "resize_linear", [node("Resize", "x  scales", mode="linear")], features, twice
    yield "resize_nearest", [node("Resize", "x  scales")], features, twice
    yield "max_pool", [node("MaxPool", "x", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)], features, {}
    yield "reflect_pad", [node("Pad", "x pads", mode="reflect")], features, {"pads": np.array([0, 0, 3, 3] * 2)}
    yield "depth_to_space", [node("DepthToSpace", "x", blocksize=2, mode="CRD")], features, {}
    yield "transpose", [node("Transpose", "x", perm=[0, 2, 3, 1])], features, {}
    yield (
        "instance_norm",
        [node("InstanceNormalization", "x scale bias")],
        features,
        {"scale": normal(64), "bias": normal(64)},
    )
    yield "softmax_over_channels", [node("Softmax", "x", axis=1)], features, {}
    yield "mean_over_channels", [node("ReduceMean", "x axes")], features, {"axes": np.array([1])}


def sequences() -> Iterator[Case]:
    heads = {name: normal(1, 8, 256, 64) for name in "qkv"} | {"mask": uniform(1, 1, 1, 256, 256) < 0.8}
    scores = [
        node("Transpose", "k", "keys", perm=[0, 1, 3, 2]),
        node("MatMul", "q keys", "products"),
        node("Mul", "products scale", "scores"),
    ]
    mixing = [
        node("Where", "mask scores low", "masked"),
        node("Softmax", "masked", "shares"),
        node("MatMul", "shares v"),
    ]
    yield "masked_attention", scores + mixing, heads, {"scale": np.float32(0.125), "low": np.float32(-1e9)}
    tokens = {"x": normal(4, 256, 768)}
    yield (
        "layer_norm",
        [node("LayerNormalization", "x scale bias")],
        tokens,
        {"scale": normal(768), "bias": normal(768)},
    )
    yield "gelu", [node("Gelu", "x")], tokens, {}
    yield "cumulative_sum", [node("CumSum", "x axis")], tokens, {"axis": np.array(2)}
    yield (
        "concat_and_split",
        [node("Split", "x", "a b", axis=2, num_outputs=2), node("Concat", "b a", axis=2)],
        tokens,
        {},
    )
    yield (
        "embedding",
        [node("Gather", "table ids")],
        {"ids": random.integers(0, 8000, (4, 256))},
        {"table": normal(8000, 768)},
    )
    yield (
        "einsum",
        [node("Einsum", "a b", equation="bqc,bchw->bqhw")],
        {"a": normal(1, 100, 128), "b": normal(1, 128, 64, 64)},
        {},
    )


def open_shape(name: str, shape: Sequence[int], has_weights: bool) -> list[int | str]:
    """Exporters leave open all but the short axes, such as a box's four numbers, and the features of weights."""
    return [
        size if 1 < size <= 4 or (has_weights and size in (64, 128, 768)) else f"{name}{axis}"
        for axis, size in enumerate(shape)
    ]


def write(root: Path, name: str, nodes: list[onnx.NodeProto], feeds: dict[str, Any], constants: dict[str, Any]) -> None:
    has_weights = "w" in constants or "bias" in constants
    shapes = {key: open_shape(key, value.shape, has_weights) for key, value in feeds.items()}
    if nodes[0].op_type in ("DFT", "STFT"):
        shapes["x"][-1] = feeds["x"].shape[-1]
    inputs = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(value.dtype), shapes[key])
        for key, value in feeds.items()
    ]
    weights = [numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()]
    graph = helper.make_graph(nodes, name, inputs, [onnx.ValueInfoProto(name=key) for key in nodes[-1].output], weights)
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 3)]
    model = onnx.shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=opsets, ir_version=10)
    ).SerializeToString()
    # ONNX Runtime's long transforms are off by about a part in 1,000, so NumPy's are the expected ones.
    engine: Any = ReferenceEvaluator if nodes[0].op_type == "DFT" else onnxruntime.InferenceSession
    outputs = engine(model).run(None, feeds)
    write_data_sets(
        root / name / "model.onnx", model, [(feeds, dict(zip(nodes[-1].output, outputs, strict=True)))], 0.002
    )


if __name__ == "__main__":
    for family in (searches, signals, pictures, sequences):
        for case in family():
            write(Path(sys.argv[1]), *case)
