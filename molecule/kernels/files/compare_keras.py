"""The whole-model part of compare.py: Keras `fit`, and a saved model."""

import numpy as np
import tensorflow as tf

OPS = (
    "Conv2D",
    "Conv2DBackpropInput",
    "Conv2DBackpropFilter",
    "MaxPool",
    "MaxPoolGrad",
    "Einsum",
    "Softmax",
    "MatMul",
)


def ops():
    """Keras 3 writes batch normalization out as plain arithmetic."""
    return OPS if hasattr(tf.keras, "ops") else (*OPS, "FusedBatchNormV3", "FusedBatchNormGradV3")


def import_keras():
    return tf.keras.layers


def data(seed):
    """Twenty images, so that the last batch of eight is smaller."""
    random = np.random.default_rng(seed)
    return random.standard_normal((20, 15, 15, 3), np.float32), random.integers(0, 10, 20)


def fit(seed, save_to=None):
    """The weights after training, and if the model is saved, its answers."""
    layers = import_keras()
    tf.keras.utils.set_random_seed(seed)
    images = layers.Input((15, 15, 3))
    x = layers.BatchNormalization()(layers.Conv2D(24, 5, padding="same", use_bias=False)(images))
    x = layers.MaxPooling2D(3, 2, "same")(x)
    x = layers.Reshape((16, 32))(layers.Conv2D(32, 3, 2, "same", activation="tanh")(x))
    x = x + layers.MultiHeadAttention(2, 16)(x, x)
    model = tf.keras.Model(images, layers.Dense(10)(layers.Flatten()(x)))
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(tf.keras.optimizers.SGD(0.02, momentum=0.9), loss)
    before = model.get_weights()
    model.fit(*data(seed), batch_size=8, epochs=2, shuffle=False, verbose=0)
    weights = model.get_weights()
    assert np.abs(weights[0] - before[0]).max() > 1e-3, "training changed nothing"
    if not save_to:
        return weights, None
    saved = tf.Module()
    saved.weights = list(model.weights)
    saved.answer = tf.function(lambda x: model(x), input_signature=[tf.TensorSpec(images.shape)])
    tf.saved_model.save(saved, str(save_to))
    return weights, [saved.answer(data(seed)[0]).numpy()]


def answers_of_saved(seed, path):
    saved = tf.saved_model.load(str(path))
    return [saved.answer(data(seed)[0]).numpy()]
