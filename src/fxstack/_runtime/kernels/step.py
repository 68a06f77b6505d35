"""A short training step: python -m fxstack._runtime.kernels.step [BATCH]

The model is ResNet-50's stem, the first block of each of its stages, and a BERT-base layer. With BATCH the
step has their real sizes and is timed; without, it is tiny and runs once. It also runs on TensorFlow 2.2.
"""

from __future__ import annotations

import ctypes
import json
import statistics
import sys
import time
from typing import Any

import numpy as np
import tensorflow as tf

from fxstack import kernels
from fxstack._core.files import Json

_HIDDEN, _HEADS = 768, 12
_TIMED_STEPS = 3
_PROJECTIONS = 4


class _Model:
    """Its weights come from NumPy, so that they are the same whichever kernels run."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.weights: Json = {}

    def noise(self, *shape: int) -> Any:
        return 2 * self.random.random(shape, np.float32) - 1

    def weight(self, name: str, *shape: int, mean: float = 0) -> Any:
        if name not in self.weights:
            scale = (3 / np.prod(shape[:-1])) ** 0.5 if len(shape) > 1 else 0.1
            with tf.init_scope():
                self.weights[name] = tf.Variable(mean + float(scale) * self.noise(*shape))
        return self.weights[name]

    def convolve(self, name: str, x: Any, size: int, width: int, stride: int = 1) -> Any:
        x = tf.nn.conv2d(x, self.weight(name, size, size, x.shape[-1], width), stride, "SAME")
        scale, offset = self.weight(name + "/scale", width, mean=1), self.weight(name + "/offset", width)
        return tf.compat.v1.nn.fused_batch_norm(x, scale, offset)[0]

    def resnet(self, images: Any) -> Any:
        x = tf.nn.max_pool2d(tf.nn.relu(self.convolve("stem", images, 7, 64, 2)), 3, 2, "SAME")
        for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
            y = tf.nn.relu(self.convolve(f"block{width}/in", x, 1, width))
            y = tf.nn.relu(self.convolve(f"block{width}/3x3", y, 3, width, stride))
            y = self.convolve(f"block{width}/out", y, 1, 4 * width)
            x = tf.nn.relu(y + self.convolve(f"block{width}/shortcut", x, 1, 4 * width, stride))
        return x

    def dense(self, name: str, x: Any, width: int) -> Any:
        return tf.matmul(x, self.weight(name, x.shape[-1], width))

    def bert(self, tokens: Any) -> Any:
        batch, length = tokens.shape[:2]
        x = tf.reshape(tokens, [-1, _HIDDEN])
        query, key, value = (
            tf.transpose(tf.reshape(self.dense(name, x, _HIDDEN), [batch, length, _HEADS, -1]), [0, 2, 1, 3])
            for name in ("query", "key", "value")
        )
        attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / (_HIDDEN / _HEADS) ** 0.5)
        mixed = tf.reshape(tf.transpose(tf.matmul(attention, value), [0, 2, 1, 3]), x.shape)
        x += self.dense("mix", mixed, _HIDDEN)
        inner = tf.nn.bias_add(self.dense("expand", x, 4 * _HIDDEN), self.weight("bias", 4 * _HIDDEN))
        return x + self.dense("shrink", inner * tf.sigmoid(1.702 * inner), _HIDDEN)

    def digest(self, tensor: Any) -> list[float]:
        """The norm, then random projections. Two tensors' projections differ by about their distance."""
        flat = tensor.numpy().ravel()
        sums = [(flat * self.noise(flat.size)).sum(dtype=np.float64) for _ in range(_PROJECTIONS)]
        return [float(np.square(flat).sum(dtype=np.float64) ** 0.5), *(3**0.5 * float(s) for s in sums)]


def run(batch: int, timed: bool) -> Json:
    model, (side, length) = _Model(), (224, 128) if timed else (32, 8)
    inputs = tf.constant(model.noise(batch, side, side, 3)), tf.constant(model.noise(batch, length, _HIDDEN))

    def step(images: Any, tokens: Any) -> tuple[Json, Json]:
        with tf.GradientTape() as tape:
            outputs = {"resnet": model.resnet(images), "bert": model.bert(tokens)}
            loss = sum(tf.reduce_mean(tf.square(y - model.noise(*y.shape))) for y in outputs.values())
        return outputs, tape.gradient(loss, model.weights)

    compiled = tf.function(step, autograph=False)
    outputs, gradients = compiled(*inputs)
    result: Json = {**kernels.status()._asdict(), "tensorflow": tf.__version__}
    if timed:
        seconds = []
        for _ in range(_TIMED_STEPS):
            start = time.perf_counter()
            compiled(*inputs)
            seconds.append(time.perf_counter() - start)
        result["seconds_per_step"] = statistics.median(seconds)
        for kind, tensors in (("outputs", outputs), ("gradients", gradients)):
            result[kind] = {name: model.digest(tensors[name]) for name in sorted(tensors)}
    return result


if __name__ == "__main__":
    found = run(int(sys.argv[1]), True) if sys.argv[1:] else run(2, False)
    ctypes.CDLL(None).fflush(None)  # the kernels' own lines, whole and first
    print(json.dumps({"format": 1, **found}))
