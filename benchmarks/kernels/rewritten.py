"""A convolution's gradients out of ops for which oneDNN has good kernels: the way that we did not take."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow as tf


def _margins(side: int, size: int, stride: int, padding: str) -> list[int]:
    total = max(0, (side - 1) // stride * stride + size - side) if padding == "SAME" else 0
    return [total // 2, total - total // 2]


def input_gradient(shape: Sequence[int], filters: Any, upstream: Any, stride: int, padding: str) -> Any:
    """A forward convolution with the flipped filter. A stride becomes zeros between the pixels."""
    batch, side, _, channels = upstream.shape
    size = filters.shape[0]
    if stride > 1:
        gaps = [[0, 0], [0, 0], [0, stride - 1], [0, 0], [0, stride - 1], [0, 0]]
        spread = tf.pad(tf.reshape(upstream, [batch, side, 1, side, 1, channels]), gaps)
        upstream = tf.reshape(spread, [batch, side * stride, side * stride, channels])
    before = size - 1 - _margins(shape[1], size, stride, padding)[0]
    margins = [before, shape[1] + size - 1 - before - side * stride]
    flipped = tf.transpose(tf.reverse(filters, [0, 1]), [0, 1, 3, 2])
    return tf.nn.conv2d(upstream, flipped, 1, [[0, 0], margins, margins, [0, 0]])


def filter_gradient(images: Any, shape: Sequence[int], upstream: Any, stride: int, padding: str) -> Any:
    """One matmul over shifted slices of the input."""
    size, reach = shape[0], (upstream.shape[1] - 1) * stride + 1
    margins = _margins(images.shape[1], size, stride, padding)
    padded = tf.pad(images, [[0, 0], margins, margins, [0, 0]])
    shifts = [slice(start, start + reach, stride) for start in range(size)]
    patches = tf.concat([padded[:, rows, columns] for rows in shifts for columns in shifts], 3)
    flat = [tf.reshape(tensor, [-1, tensor.shape[3]]) for tensor in (patches, upstream)]
    return tf.reshape(tf.matmul(*flat, transpose_a=True), shape)
