"""Writes TFLite models as cases, with LiteRT's results as the expected values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tools.data_sets import Tensors, write_data_sets


def run(interpreter: Any, feeds: Tensors) -> Tensors:
    if interpreter.get_signature_list():
        outputs: Tensors = interpreter.get_signature_runner()(**feeds)
        return outputs
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], feeds[port["name"]])
    interpreter.invoke()
    return {port["name"]: interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()}


def write_litert_case(
    folder: Path,
    model: bytes,
    data_sets: Sequence[Tensors],
    tolerance_of_max: float | None = None,
    delegates: bool = False,
) -> None:
    """Without `delegates`, LiteRT runs the model as it is written, and not as XNNPACK rewrites it."""
    resolver = OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    runs = []
    for feeds in data_sets:
        runs.append((feeds, run(interpreter, feeds)))
        interpreter.reset_all_variables()  # This is the state of fused LSTMs. Resource variables stay.
    write_data_sets(folder / "model.tflite", model, runs, tolerance_of_max)
