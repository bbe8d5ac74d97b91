"""Assembles a .tflite file through the TFLite flatbuffer schema."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import tflite
from numpy.typing import NDArray

SCHEMA_VERSION = 3
BUFFER_ALIGNMENT = 16


class TfliteFile:
    """Tensors are known by their index. Add operators in the order in which they run."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._buffers = [self._table("Buffer")]  # Buffer 0 is the empty one that computed tensors point to.
        self._tensors: list[int] = []
        self._operators: list[int] = []
        self._codes: list[int] = []

    def tensor(self, shape: Sequence[int]) -> int:
        return self._tensor(shape, tflite.TensorType.FLOAT32, buffer=0)

    def constant(self, value: NDArray[Any]) -> int:
        self._builder.Prep(BUFFER_ALIGNMENT, value.nbytes)
        self._buffers.append(self._table("Buffer", Data=self._builder.CreateByteVector(value.tobytes())))
        element = getattr(tflite.TensorType, value.dtype.name.upper())
        return self._tensor(value.shape, element, buffer=len(self._buffers) - 1)

    def operator(
        self, name: str, inputs: Sequence[int], shape: Sequence[int], options: str | None = None, **fields: int
    ) -> int:
        """Returns the operator's result. `options` names the schema's table that takes `fields`."""
        code = getattr(tflite.BuiltinOperator, name)
        if code not in self._codes:
            self._codes.append(code)
        result = self.tensor(shape)
        operator = {
            "OpcodeIndex": self._codes.index(code),
            "Inputs": self._integers(inputs),
            "Outputs": self._integers([result]),
        }
        if options:
            operator["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, options)
            operator["BuiltinOptions"] = self._table(options, **fields)
        self._operators.append(self._table("Operator", **operator))
        return result

    def finish(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        graph = self._table(
            "SubGraph",
            Tensors=self._tables(self._tensors),
            Inputs=self._integers(inputs),
            Outputs=self._integers(outputs),
            Operators=self._tables(self._operators),
        )
        codes = [
            self._table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=code, Version=1) for code in self._codes
        ]
        model = self._table(
            "Model",
            Version=SCHEMA_VERSION,
            OperatorCodes=self._tables(codes),
            Subgraphs=self._tables([graph]),
            Buffers=self._tables(self._buffers),
        )
        self._builder.Finish(model, file_identifier=b"TFL3")
        return bytes(self._builder.Output())

    def _tensor(self, shape: Sequence[int], element: int, buffer: int) -> int:
        index = len(self._tensors)
        name = self._builder.CreateString(f"t{index}")
        self._tensors.append(self._table("Tensor", Shape=self._integers(shape), Type=element, Buffer=buffer, Name=name))
        return index

    def _table(self, table: str, **fields: int) -> int:
        getattr(tflite, f"{table}Start")(self._builder)
        for field, value in fields.items():
            getattr(tflite, f"{table}Add{field}")(self._builder, value)
        return int(getattr(tflite, f"{table}End")(self._builder))

    def _integers(self, values: Sequence[int]) -> int:
        return int(self._builder.CreateNumpyVector(np.array(values, np.int32)))

    def _tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())
