"""TensorFlow functions that between them use TFLite's builtin operators. Each gives its results by name."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

type Results = dict[str, Any]

random = np.random.default_rng(1)


def weights(*shape: int) -> Any:
    return tf.constant(random.normal(size=shape), tf.float32)


def arithmetic(x: Any, y: Any, ids: Any) -> Results:
    unary = "abs ceil cos exp floor negative round sigmoid sign sin square tanh zeros_like".split()  # noqa: SIM905
    binary = "add divide floordiv floormod greater greater_equal less less_equal maximum minimum multiply"
    results = {name: (getattr(tf.math, name, None) or getattr(tf, name))(x * 3) for name in unary}
    results |= {name: getattr(tf.math, name)(x, y) for name in [*binary.split(), "squared_difference", "subtract"]}
    results |= {name: getattr(tf.nn, name)(x * 4) for name in "elu gelu leaky_relu log_softmax relu6 softmax".split()}  # noqa: SIM905
    results |= {
        f"{name}_{keep}": getattr(tf, name)(x, [1, -1], keep)
        for name in ("reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum")
        for keep in (False, True)
    }
    positive = tf.abs(x) + 0.1
    return results | {
        "roots": tf.sqrt(positive) + tf.math.rsqrt(positive) + tf.math.log(positive) + positive**y,
        "atan2": tf.math.atan2(x, tf.reverse(x, [1])),
        "tanh_gelu": tf.nn.gelu(x, approximate=True),
        "clipped": tf.clip_by_value(x, -1, 1) * tf.clip_by_value(y, 0, 1),
        "add_n": tf.add_n([x, x * x, positive]),
        "logic": (x > 0) & ~(y > 0) | (x > 1),
        "any": tf.reduce_any(x > 1.5, 2),
        "all": tf.reduce_all(x > -1.5, 1),
        "argmax": tf.argmax(x, 1),
        "argmin": tf.argmin(x, -1, tf.int32),
        "cumsum": tf.cumsum(x, 2, exclusive=True, reverse=True),
        "l2": tf.nn.l2_normalize(x, -1),
        "lrn": tf.nn.lrn(x, 2, 1.5, 0.3, 0.6),
        "where": tf.where(x > 0, x, y),
        "select": tf.compat.v1.where(x[:, 0, 0, 0] > 0, x, -x),
        "integers": (ids - 2) // 3 * 10
        + (ids - 2) % -3
        + tf.bitwise.right_shift(-ids, 1)
        + tf.bitwise.bitwise_xor(ids, 5),
        "unequal": tf.not_equal(ids, 1),
        "cast": tf.cast(x * 5, tf.int32),
        "bytes": tf.bitcast(ids * 77777, tf.uint8),
        "bucket": tf.raw_ops.Bucketize(input=x, boundaries=[-1, 0, 0.5]),
    }


def movement(x: Any, y: Any, ids: Any) -> Results:
    first, second = tf.split(x, 2, 1)
    return {
        "slices": x[:, 1:5:2, ::-1, -3:],
        "backward": x[..., 6:-20:-3],
        "indexed": x[-1, None, ..., 2, None],
        "slice": tf.slice(x, [0, 1, 2, 3], [-1, 2, -1, 4]),
        "split": first - second,
        "split_v": tf.split(x, [1, -1, 2], 3)[1],
        "stack": tf.stack(tf.unstack(x, axis=2)[::-1], -1),
        "concat": tf.nn.relu(tf.concat([x, x * y], -1)),
        "transpose": tf.transpose(x, [2, 0, 3, 1]),
        "reshape": tf.reshape(x, [tf.shape(x)[0], -1, 3]),
        "squeeze": tf.squeeze(tf.expand_dims(x, -2)[:, :1], 1),
        "pad": tf.pad(x, [[0, 0], [1, 2], [0, 3], [1, 0]]),
        "pad_value": tf.pad(x, [[1, 0], [0, 0], [2, 1], [0, 0]], constant_values=7),
        "reflect": tf.pad(x, [[0, 0], [5, 2], [1, 3], [0, 0]], "REFLECT"),
        "symmetric": tf.pad(x, [[0, 0], [6, 2], [1, 4], [0, 1]], "SYMMETRIC"),
        "tile": tf.tile(x, [1, 2, 1, 2]),
        "broadcast": tf.broadcast_to(y, tf.shape(x)),
        "reverse": tf.reverse(x, [2]),
        "depth_to_space": tf.nn.depth_to_space(x, 2),
        "space_to_depth": tf.nn.space_to_depth(x, 2),
        "space_to_batch": tf.space_to_batch(x, [2, 3], [[1, 1], [0, 2]]),
        "batch_to_space": tf.batch_to_space(tf.concat([x, -x, x * 2], 0), [1, 3], [[1, 0], [2, 1]]),
        "fill": tf.fill(tf.shape(x)[:2], y[0]),
        "range": tf.range(tf.shape(x)[0] * 3, 0, -2),
        "diagonal": tf.linalg.diag(y),
        "set_diagonal": tf.linalg.set_diag(x, x[..., 0]),
        "gather": tf.gather(x, ids, axis=2),
        "gather_batch": tf.gather(x, ids, axis=2, batch_dims=1),
        "gather_nd": tf.gather_nd(tf.transpose(x, [1, 2, 0, 3]), ids[:, :2]),
        "lookup": tf.nn.embedding_lookup(weights(9, 5), ids),
        "one_hot": tf.one_hot(ids - 1, 2, 5.0, -1.0, axis=1),
        "scatter": tf.scatter_nd(ids[..., None], x[:, :5, 0], [4, 8]),
        "segment_sum": tf.math.unsorted_segment_sum(x[:, :5], ids - 1, 4),
        "segment_max": tf.math.unsorted_segment_max(x[:, :5], ids, 5),
        "top": tf.math.top_k(x, 3).values,
        "top_places": tf.math.top_k(x, 3).indices,
        "reverse_sequence": tf.reverse_sequence(x, ids[:, 0] + 1, seq_axis=2, batch_axis=0),
    }


def windows(x: Any, y: Any, ids: Any) -> Results:
    resize = tf.compat.v1.image
    batch = tf.shape(x)[0]
    results = {"ids": ids + 1}
    for padding in ("SAME", "VALID"):
        results |= {
            f"conv_{padding}": tf.nn.relu6(tf.nn.conv2d(x, weights(3, 2, 8, 5), [2, 1], padding) + weights(5)),
            f"dilated_{padding}": tf.nn.conv2d(x, weights(2, 3, 8, 4), 1, padding, dilations=[2, 1]),
            f"depthwise_{padding}": tf.nn.depthwise_conv2d(x, weights(3, 3, 8, 2), [1, 2, 2, 1], padding),
            f"conv3d_{padding}": tf.nn.conv3d(x[..., None], weights(2, 3, 3, 1, 2), [1, 2, 1, 3, 1], padding),
            f"average_{padding}": tf.nn.avg_pool2d(x, [3, 2], [2, 1], padding),
            f"max_{padding}": tf.nn.max_pool2d(x, 3, 2, padding),
        }
    for name, aligned, centred in [("plain", False, False), ("aligned", True, False), ("centred", False, True)]:
        results[f"bilinear_{name}"] = resize.resize_bilinear(x, [11, 3], aligned, half_pixel_centers=centred)
        results[f"nearest_{name}"] = resize.resize_nearest_neighbor(x, [11, 3], aligned, half_pixel_centers=centred)
    return results | {
        "grouped": tf.nn.conv2d(x, weights(1, 3, 4, 6), 1, "SAME"),
        "up_same": tf.nn.conv2d_transpose(x, weights(3, 4, 5, 8), [batch, 11, 8, 5], 2, "SAME"),
        "up_valid": tf.nn.conv2d_transpose(x, weights(3, 2, 5, 8), [batch, 14, 5, 5], [2, 1], "VALID"),
        "up_3d": tf.nn.conv3d_transpose(x[..., None], weights(2, 3, 1, 2, 1), [batch, 12, 8, 8, 2], [2, 2, 1], "SAME"),
        "dense": tf.matmul(x, weights(8, 3)) + y[:3],
        "products": tf.matmul(x, x[:, :1], adjoint_b=True),
    }


def sizes_from_data(x: Any, y: Any, ids: Any) -> Results:
    corners = tf.reshape(x, [-1, 4])
    boxes = tf.concat([corners[:, :2], corners[:, :2] + tf.abs(corners[:, 2:]) + 1], 1)
    kept, count = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=corners[:, 3],
        max_output_size=12,
        iou_threshold=0.2,
        score_threshold=0.5,
        pad_to_max_output_size=True,
    )
    distinct, places = tf.unique(tf.reshape(ids, [-1]))
    return {
        "where": tf.where(x > 1.5),
        "masked": tf.boolean_mask(y, y > 0),
        "distinct": distinct,
        "places": places,
        "kept": kept[:count],
        "segments": tf.math.segment_sum(y, [0, 0, 1, 2, 2, 2, 3, 3]),
    }


def control_flow(x: Any, y: Any, ids: Any) -> Results:
    matrix = weights(8, 8)

    def step(count: Any, state: Any) -> tuple[Any, Any]:
        return count + 1, tf.cond(count % 2 == 0, lambda: tf.tanh(state @ matrix), lambda: state + y)

    return {
        "loop": tf.while_loop(lambda count, _: count < ids[0, 0] * 2, step, [0, x[:, 0, 0]])[1],
        "branch": tf.cond(y[0] > 0, lambda: x * 2, lambda: x - y),
    }


def spectra(x: Any, y: Any, ids: Any) -> Results:
    signal = tf.reshape(x, [-1, 192])
    plane = tf.signal.rfft2d(x, [8, 4])
    return {
        "magnitudes": tf.abs(tf.signal.stft(signal, 50, 20, 64)),
        "real": tf.math.real(plane),
        "imaginary": tf.math.imag(plane),
        "others": y + tf.cast(ids[0, 0], tf.float32),
    }


# All take x [batch, 6, 4, 8], y [8], and ids [batch, 5] from 0 to 3.
FUNCTIONS: list[Callable[[Any, Any, Any], Results]] = [
    arithmetic,
    movement,
    windows,
    sizes_from_data,
    control_flow,
    spectra,
]
