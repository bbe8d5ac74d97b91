"""TFLite models put together from the schema's tables, with what other converters write and TensorFlow's doesn't."""

from collections.abc import Callable, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

random = np.random.default_rng(2)


def normal(*shape: int) -> Any:
    return random.normal(size=shape).astype(np.float32)


def table(kind: str, **fields: Any) -> Any:
    return getattr(schema, f"{kind}T")(**fields)


class Assembly:
    """A model in the making. Tensors are known by their index, and go into the newest subgraph."""

    def __init__(self) -> None:
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.feeds: dict[str, Any] = {}
        self.begin_subgraph()

    def begin_subgraph(self) -> None:
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, shape: Sequence[int], kind: str = "FLOAT32", **fields: Any) -> int:
        index = len(self.graph.tensors)
        self.graph.tensors.append(
            table("Tensor", name=f"t{index}", shape=list(shape), type=getattr(schema.TensorType, kind), **fields)
        )
        return index

    def stored(self, content: Any, shape: Sequence[int], kind: str, **fields: Any) -> int:
        self.model.buffers.append(table("Buffer", data=np.frombuffer(content.tobytes(), np.uint8)))
        return self.tensor(shape, kind, buffer=len(self.model.buffers) - 1, **fields)

    def constant(self, value: Any) -> int:
        return self.stored(value, value.shape, value.dtype.name.upper())

    def input(self, value: Any) -> int:
        index = self.tensor(value.shape, value.dtype.name.upper())
        self.graph.inputs.append(index)
        if len(self.model.subgraphs) == 1:
            self.feeds[f"t{index}"] = value
        return index

    def output(
        self, name: str, inputs: Sequence[int], shape: Sequence[int], options: str = "", /, **fields: Any
    ) -> int:
        """Adds an operator, whose result is an output of the subgraph."""
        code = getattr(schema.BuiltinOperator, name)
        operator = table(
            "Operator",
            opcodeIndex=len(self.model.operatorCodes),
            inputs=list(inputs),
            outputs=[result := self.tensor(shape)],
        )
        self.model.operatorCodes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        if options:
            union = "Options" if hasattr(schema.BuiltinOptions, options) else "Options2"
            setattr(operator, f"builtin{union}Type", getattr(getattr(schema, f"Builtin{union}"), options))
            setattr(operator, f"builtin{union}", table(options, **fields))
        self.graph.operators.append(operator)
        self.graph.outputs.append(result)
        return result

    def add_combiner(self, name: str) -> None:
        self.begin_subgraph()
        self.output(name, [self.input(normal()), self.input(normal())], [])

    def finish(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def fused_recurrence(a: Assembly) -> None:
    x = a.input(normal(3, 3, 4))
    tanh = schema.ActivationFunctionType.TANH
    for is_time_major, has_input_gate, has_peepholes in [
        (False, True, False),
        (True, True, True),
        (False, False, True),
    ]:
        gates = [has_input_gate, True, True, True]
        operands = [
            a.constant(normal(*shape)) if is_present else -1
            for shape, presence in [
                ((5, 4), gates),
                ((5, 5), gates),
                ((5,), [gate and has_peepholes for gate in gates[:3]]),
                ((5,), gates),
            ]
            for is_present in presence
        ]
        states = [a.tensor([3, 5], isVariable=True) for _ in range(2)]
        a.output(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            [x, *operands, -1, -1, *states],
            [3, 3, 5],
            "UnidirectionalSequenceLSTMOptions",
            fusedActivationFunction=tanh,
            cellClip=1.25,
            timeMajor=is_time_major,
        )
    operands = [a.constant(normal(*shape)) for shape in [(5, 4), (5, 5), (5,)]]
    a.output(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        [x, *operands, a.tensor([3, 5], isVariable=True)],
        [3, 3, 5],
        "SequenceRNNOptions",
        fusedActivationFunction=tanh,
    )


def stablehlo(a: Assembly) -> None:
    x, starts = a.input(normal(5, 4, 3)), a.input(np.array([[0, 2], [4, 1], [2, 0]], np.int32))
    a.output(
        "STABLEHLO_GATHER",
        [x, starts],
        [3, 2, 3],
        "StablehloGatherOptions",
        offsetDims=[1, 2],
        collapsedSliceDims=[0],
        startIndexMap=[0, 1],
        indexVectorDim=1,
        sliceSizes=[1, 2, 3],
    )
    a.output(
        "STABLEHLO_SCATTER",
        [x, starts, a.input(normal(3, 2, 3))],
        [5, 4, 3],
        "StablehloScatterOptions",
        updateWindowDims=[1, 2],
        insertedWindowDims=[0],
        scatterDimsToOperandDims=[0, 1],
        indexVectorDim=1,
        updateComputationSubgraphIndex=1,
    )
    low = a.constant(np.array(-2, np.float32))
    a.output(
        "STABLEHLO_PAD",
        [x, low],
        [6, 7, 4],
        "StablehloPadOptions",
        edgePaddingLow=[1, -1, 0],
        edgePaddingHigh=[0, 1, 1],
        interiorPadding=[0, 1, 0],
    )
    a.output(
        "STABLEHLO_REDUCE_WINDOW",
        [x, low],
        [3, 2, 3],
        "StablehloReduceWindowOptions",
        windowDimensions=[3, 2, 1],
        windowStrides=[2, 1, 1],
        baseDilations=[1, 1, 1],
        windowDilations=[1, 2, 1],
        padding=[1, 1, 0, 0, 0, 0],
        bodySubgraphIndex=2,
    )
    a.output(
        "STABLEHLO_COMPOSITE",
        [x],
        [5, 4, 3],
        "StableHLOCompositeOptions",
        name="test.tanh",
        decompositionSubgraphIndex=3,
        compositeAttributes=np.uint8([0]),
    )
    a.add_combiner("STABLEHLO_ADD")
    a.add_combiner("STABLEHLO_MAXIMUM")
    a.begin_subgraph()
    a.output("TANH", [a.input(normal(5, 4, 3))], [5, 4, 3])


def rare_operators(a: Assembly) -> None:
    x, starts = a.input(normal(1, 4, 4, 3)), a.input(np.array([0, 3, 1, 0], np.int32))
    a.output("DYNAMIC_UPDATE_SLICE", [x, a.constant(normal(1, 2, 2, 3)), starts], [1, 4, 4, 3])
    a.output("L2_POOL_2D", [x], [1, 2, 2, 3], "Pool2DOptions", strideW=2, strideH=2, filterWidth=3, filterHeight=3)
    a.output("PRELU", [x, a.constant(normal(1, 1, 3))], [1, 4, 4, 3])
    a.output("EMBEDDING_LOOKUP", [starts, a.constant(normal(4, 6))], [4, 6])
    a.output(
        "DILATE", [x, a.constant(np.array([1, 2, 3, 1], np.int32)), a.constant(np.array(7, np.float32))], [1, 7, 10, 3]
    )
    a.output(
        "SPARSE_TO_DENSE",
        [
            a.input(np.array([[0, 1], [2, 0]], np.int32)),
            a.constant(np.array([3, 2], np.int32)),
            a.input(normal(2)),
            a.constant(np.array(5, np.float32)),
        ],
        [3, 2],
        "SparseToDenseOptions",
    )


def four_bit_weights(a: Assembly) -> None:
    ids, levels = a.input(np.array([7, 0, 3], np.int32)), random.integers(0, 256, 8 * 32, np.uint8)
    by_rows = table("QuantizationParameters", scale=abs(normal(8)) + 0.1, zeroPoint=[0] * 8)
    rows = a.output("EMBEDDING_LOOKUP", [ids, a.stored(levels, [8, 64], "INT4", quantization=by_rows)], [3, 64])
    a.output(
        "FULLY_CONNECTED",
        [rows, a.stored(levels, [8, 64], "INT4", quantization=by_rows), -1],
        [3, 8],
        "FullyConnectedOptions",
    )
    blocks = table(
        "BlockwiseQuantization", scales=a.constant(np.float16(abs(normal(8, 2)) + 0.1)), zeroPoints=-1, blockSize=32
    )
    by_blocks = table(
        "QuantizationParameters", detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=blocks
    )
    a.output("EMBEDDING_LOOKUP", [ids, a.stored(levels, [8, 64], "INT4", quantization=by_blocks)], [3, 64])


def weights_of_tensorflow_1(a: Assembly) -> None:
    levels = table("QuantizationParameters", scale=[0.01], zeroPoint=[0])
    weights = a.stored(random.integers(-127, 128, 32, np.int8), [4, 8], "UINT8", quantization=levels)
    rows = a.output("EMBEDDING_LOOKUP", [a.input(np.array([3, 1], np.int32)), weights], [2, 8])
    a.output("FULLY_CONNECTED", [rows, weights, -1], [2, 4], "FullyConnectedOptions")


# With the tolerance, where LiteRT rounds the activations of a product and netkiln doesn't.
ASSEMBLIES: list[tuple[Callable[[Assembly], None], float | None]] = [
    (fused_recurrence, None),
    (stablehlo, None),
    (rare_operators, None),
    (four_bit_weights, 0.02),
    (weights_of_tensorflow_1, 0.02),
]
