"""Exports small networks with TensorFlow's converter, as cases in the folder given. Their weights are random."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tools.data_sets import Tensors
from tools.litert_cases import write_litert_case
from tools.tflite_assembled import ASSEMBLIES, Assembly
from tools.tflite_operators import FUNCTIONS

random = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return random.normal(size=shape).astype(np.float32)


def converted(function: Callable[..., Any], specs: Sequence[Any], owner: Any = None, **settings: Any) -> bytes:
    module = tf.Module()
    module.owner = owner
    module.run = tf.function(function, input_signature=specs, autograph=False)
    with tempfile.TemporaryDirectory() as scratch:
        tf.saved_model.save(module, scratch, signatures=module.run)
        return finished(tf.lite.TFLiteConverter.from_saved_model(scratch), settings)


def finished(converter: Any, settings: dict[str, Any]) -> bytes:
    for name, value in settings.items():
        setattr(converter.target_spec if name.startswith("supported") else converter, name, value)
    return bytes(converter.convert())


def vision(x: Any) -> Any:
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(16, 3, 2, "same")(x)))
    inner = layers.DepthwiseConv2D(3, padding="same", activation="hard_swish")(
        layers.Conv2D(48, 1, activation="relu")(x)
    )
    gate = layers.Conv2D(48, 1, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(inner))
    x = x + layers.Conv2D(16, 1)(inner * gate)
    x = layers.Concatenate()([layers.MaxPooling2D()(x), layers.AveragePooling2D(2)(layers.LeakyReLU()(x))])
    x = layers.Conv2D(32, 3, 2, activation="relu")(layers.ZeroPadding2D()(x))
    return layers.Dense(10)(layers.Flatten()(x))


def segmenter(x: Any) -> Any:
    low = layers.PReLU(keras.initializers.RandomUniform(0, 0.5), shared_axes=[1, 2])(layers.Conv2D(12, 3, 2, "same")(x))
    ups = [
        layers.Conv2DTranspose(8, 3, 2, "same")(low),
        *(layers.UpSampling2D(interpolation=way)(low) for way in ("nearest", "bilinear")),
    ]
    return layers.Conv2D(3, 3, padding="same", dilation_rate=2, activation="softmax")(layers.Concatenate()(ups))


def dense(x: Any) -> Any:
    return layers.Dense(8, "softmax")(layers.Dense(64, "tanh")(layers.Dense(128, "relu")(x)))


def audio(x: Any) -> Any:
    x = layers.Conv1D(32, 9, 4, "same", activation="relu")(x)
    x = x + layers.Conv1D(32, 3, padding="causal", dilation_rate=4, activation="tanh")(x)
    x = layers.SeparableConv1D(48, 5, activation="relu")(layers.MaxPooling1D()(x))
    return layers.Dense(12)(layers.GlobalAveragePooling1D()(x))


def text(ids: Any) -> Any:
    x = layers.Embedding(100, 32)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True))
    return layers.Dense(5)(layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, "gelu")(x))))


def recurrent(x: Any) -> Any:
    return layers.GRU(12)(layers.Bidirectional(layers.LSTM(16, return_sequences=True))(x))


OPTIMISED = {"optimizations": [tf.lite.Optimize.DEFAULT]}
INT8 = {**OPTIMISED, "supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]}
INT16 = {**OPTIMISED, "supported_ops": [tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8]}
# By name: the converter's settings, the type of the input if it is quantised, and the tolerance.
FORMS: dict[str, tuple[dict[str, Any], Any, float]] = {
    "float32": ({}, None, 0.0001),
    "float16": ({**OPTIMISED, "supported_types": [tf.float16]}, None, 0.0001),
    "sparse": ({"optimizations": [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]}, None, 0.0001),
    "dynamic_range": (OPTIMISED, None, 0.03),
    "int8": (INT8, np.int8, 0.06),
    "uint8": ({**INT8, "_experimental_disable_per_channel": True}, np.uint8, 0.06),
    "int16": (INT16, None, 0.01),
}
# With the shape of a sample, the batch size, and the forms.
NETWORKS: list[tuple[Callable[[Any], Any], tuple[int, ...], int | None, list[str]]] = [
    (vision, (32, 32, 3), None, ["float32", "float16", "dynamic_range", "int8", "uint8"]),
    (segmenter, (16, 20, 3), 1, ["float32", "int8"]),
    (dense, (40,), None, ["sparse", "dynamic_range", "int8", "uint8", "int16"]),
    (audio, (400, 1), 1, ["float32", "int8", "uint8"]),
    (text, (9,), 1, ["float32", "dynamic_range"]),
    (recurrent, (7, 10), 1, ["float32"]),
]


def write_network(root: Path, body: Callable[[Any], Any], shape: tuple[int, ...], batch: int | None, form: str) -> None:
    settings, input_type, tolerance = FORMS[form]
    x = keras.Input(shape, batch, "int32" if body is text else "float32", name="x")
    network = keras.Model(x, {"y": body(x)})
    for variable in network.trainable_weights:
        values = variable.numpy() + 0.1 * normal(*variable.shape)
        variable.assign(values * (random.random(variable.shape) < 0.15) if form == "sparse" else values)

    def sample(count: int, dtype: Any) -> Any:
        if body is text:
            return random.integers(0, 100, (count, *shape), np.int32)
        return normal(count, *shape) if dtype is None else random.integers(0, 256, (count, *shape)).astype(dtype)

    def calibration() -> Iterator[list[Any]]:
        return ([random.uniform(-2, 2, (1, *shape)).astype(np.float32)] for _ in range(40))

    if "supported_ops" in settings:
        settings = {**settings, "representative_dataset": calibration}
    if input_type is not None:
        settings = {**settings, "inference_input_type": tf.as_dtype(input_type)}
    with tempfile.TemporaryDirectory() as scratch:
        network.export(scratch, verbose=False, input_signature=[tf.TensorSpec(x.shape, x.dtype, "x")])
        converter = tf.lite.TFLiteConverter.from_saved_model(scratch, ["serving_default"])
        model = finished(converter, {**settings, "experimental_enable_resource_variables": False})
    write_litert_case(
        root / f"{body.__name__}_{form}",
        model,
        [{"x": sample(batch or count, input_type)} for count in (1, 3)],
        tolerance,
    )


def write_function(root: Path, function: Callable[..., Any], batch: int | None) -> None:
    specs = [tf.TensorSpec([batch, 6, 4, 8]), tf.TensorSpec([8]), tf.TensorSpec([batch, 5], tf.int32)]

    def feeds(count: int, sign: int) -> Tensors:
        y = normal(8)
        return {
            "x": normal(count, 6, 4, 8),
            "y": y * sign * np.sign(y[0]),
            "ids": random.integers(0, 4, (count, 5), np.int32),
        }

    name = f"{function.__name__}_{'fixed' if batch else 'open'}"
    write_litert_case(root / name, converted(function, specs), [feeds(2, 1), feeds(batch or 3, -1)])


def write_variables(root: Path) -> None:
    total, history = tf.Variable(np.zeros(3, np.float32)), tf.Variable(normal(2, 3))

    def stream(x: Any) -> dict[str, Any]:
        window = tf.concat([history, x], 0)
        history.assign(window[1:])
        return {"x": total.assign_add(x[0]), "mean": tf.reduce_mean(window, 0)}

    model = converted(stream, [tf.TensorSpec([1, 3])], [total, history])
    write_litert_case(root / "variables", model, [{"x": normal(1, 3)} for _ in range(3)])


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    folder = Path(sys.argv[1])
    for each in FUNCTIONS:
        for size in (2, None):
            write_function(folder, each, size)
    for network_body, sample_shape, size, forms in NETWORKS:
        for each_form in forms:
            write_network(folder, network_body, sample_shape, size, each_form)
    write_variables(folder)
    for assemble, tolerance_of_max in ASSEMBLIES:
        assemble(assembly := Assembly())
        write_litert_case(folder / assemble.__name__, assembly.finish(), [assembly.feeds], tolerance_of_max)
