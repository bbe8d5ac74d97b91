"""Rewrites one of the benchmark's convolutional networks for LiteRT, with the same layers and weights.

The twin is what a TFLite converter would make: channels last, input included, and activations fused into their
producers. This handles those networks only; the benchmark checks each twin's result against the original's.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from tools.tflite_file import TfliteFile

# The only Clip in these networks is ReLU6.
FUSED_ACTIVATIONS = {"Relu": Activation.RELU, "Clip": Activation.RELU6}


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def channels_last(shape: Sequence[int]) -> list[int]:
    return [shape[0], *shape[2:], shape[1]]


class Twin:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.file = TfliteFile()
        self.weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.dims = {
            value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
            for value in [*graph.input, *graph.value_info, *graph.output]
        }
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self.readers[name].append(node)
        self.tensors = {value.name: self.file.tensor(self.shape(value.name)) for value in graph.input}

    def shape(self, name: str) -> list[int]:
        return channels_last(self.dims[name])

    def add(self, node: NodeProto) -> None:
        result = node.output[0]
        if node.op_type == "Constant" or result in self.tensors:
            return
        shape = self.shape(result)
        operands = [self.tensors[name] for name in node.input if name in self.tensors]
        file = self.file
        match node.op_type:
            case "Conv":
                self.convolution(node)
            case "Gemm":
                operands += [file.constant(self.weights[name]) for name in node.input[1:]]
                self.tensors[result] = file.operator("FULLY_CONNECTED", operands, shape, "FullyConnectedOptions")
            case "Add":
                self.with_activation(node, "ADD", operands, "AddOptions")
            case "Mul":
                self.with_activation(node, "MUL", operands, "MulOptions")
            case "MaxPool":
                height, width = attributes(node)["kernel_shape"]
                image, window = self.window(node)
                self.with_activation(
                    node, "MAX_POOL_2D", [image], "Pool2DOptions", FilterHeight=height, FilterWidth=width, **window
                )
            case "GlobalAveragePool":
                operands.append(file.constant(np.array([1, 2], np.int32)))
                self.tensors[result] = file.operator("MEAN", operands, shape, "ReducerOptions", KeepDims=True)
            case "Concat":
                self.tensors[result] = file.operator("CONCATENATION", operands, shape, "ConcatenationOptions", Axis=3)
            case "Flatten":
                operands.append(file.constant(np.array(shape, np.int32)))
                self.tensors[result] = file.operator("RESHAPE", operands, shape)
            case "DepthToSpace":
                block = attributes(node)["blocksize"]
                self.tensors[result] = file.operator(
                    "DEPTH_TO_SPACE", operands, shape, "DepthToSpaceOptions", BlockSize=block
                )
            case "HardSwish":
                self.tensors[result] = file.operator("HARD_SWISH", operands, shape)
            case "HardSigmoid":
                three, sixth = (file.constant(np.array([value], np.float32)) for value in (3, 1 / 6))
                clamped = file.operator(
                    "ADD", [*operands, three], shape, "AddOptions", FusedActivationFunction=Activation.RELU6
                )
                self.tensors[result] = file.operator("MUL", [clamped, sixth], shape, "MulOptions")
            case other:
                raise NotImplementedError(f"{node.name}: no TFLite twin for {other}")

    def convolution(self, node: NodeProto) -> None:
        filters, bias = (self.weights[name] for name in node.input[1:])
        image, window = self.window(node)
        if attributes(node)["group"] == 1:
            name, options, filters = "CONV_2D", "Conv2DOptions", filters.transpose(0, 2, 3, 1)
        else:
            name, options, filters = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", filters.transpose(1, 2, 3, 0)
            window["DepthMultiplier"] = 1
        operands = [image, self.file.constant(filters), self.file.constant(bias)]
        self.with_activation(node, name, operands, options, **window)

    def window(self, node: NodeProto) -> tuple[int, dict[str, int]]:
        """The image that a square window slides over, and the options that move it."""
        stride, pad = attributes(node)["strides"][0], attributes(node)["pads"][0]
        image = self.tensors[node.input[0]]
        same = pad > 0 and stride == 1
        if pad > 0 and not same:
            # TFLite's own padding is uneven under a stride. Zeros suit the one padded pool too: it follows a ReLU.
            batch, height, width, channels = self.shape(node.input[0])
            pads = self.file.constant(np.array([[0, 0], [pad, pad], [pad, pad], [0, 0]], np.int32))
            image = self.file.operator("PAD", [image, pads], [batch, height + 2 * pad, width + 2 * pad, channels])
        return image, {"StrideH": stride, "StrideW": stride, "Padding": Padding.SAME if same else Padding.VALID}

    def with_activation(self, node: NodeProto, name: str, operands: list[int], options: str, **fields: int) -> None:
        result = node.output[0]
        readers = self.readers[result]
        if len(readers) == 1 and readers[0].op_type in FUSED_ACTIVATIONS:
            fields["FusedActivationFunction"] = FUSED_ACTIVATIONS[readers[0].op_type]
            result = readers[0].output[0]
        self.tensors[result] = self.file.operator(name, operands, self.shape(result), options, **fields)


def make_twin(model: onnx.ModelProto) -> bytes:
    graph = onnx.shape_inference.infer_shapes(model).graph
    twin = Twin(graph)
    for node in graph.node:
        twin.add(node)
    inputs, outputs = ([twin.tensors[value.name] for value in values] for values in (graph.input, graph.output))
    return twin.file.finish(inputs, outputs)
