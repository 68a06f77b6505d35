"""The two models that are counted, layer for layer as the Model Garden builds them with Keras 2."""

from __future__ import annotations

from typing import Any, Tuple

import tensorflow as tf

Step = Tuple[Any, Tuple[Any, ...]]  # a tf.function and its arguments

layers = tf.keras.layers
IMAGE, CLASSES = 224, 1000
SEQUENCE, HIDDEN, HEADS, INNER = 128, 768, 12, 3072


def resnet50() -> Any:
    """Version 1.5: a block's stride is in its 3x3 convolution."""
    decay = tf.keras.regularizers.L2(0.5e-4)

    def convolve(x: Any, channels: int, size: int, stride: int = 1, padding: str = "same") -> Any:
        options = {"use_bias": False, "kernel_initializer": "he_normal", "kernel_regularizer": decay}
        x = layers.Conv2D(channels, size, stride, padding, **options)(x)
        return layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x)

    def relu(x: Any) -> Any:
        return layers.Activation("relu")(x)

    images = layers.Input((IMAGE, IMAGE, 3))
    x = relu(convolve(layers.ZeroPadding2D(3)(images), 64, 7, 2, "valid"))
    x = layers.MaxPooling2D(3, 2, "same")(x)
    for width, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            stride = 1 if block else first_stride
            y = relu(convolve(x, width, 1, padding="valid"))
            y = relu(convolve(y, width, 3, stride))
            y = convolve(y, 4 * width, 1, padding="valid")
            x = relu(layers.add([y, x if block else convolve(x, 4 * width, 1, stride, "valid")]))
    x = layers.GlobalAveragePooling2D()(x)
    x = layers.Dense(CLASSES, kernel_regularizer=decay, bias_regularizer=decay)(x)
    return tf.keras.Model(images, layers.Activation("softmax")(x))


def resnet50_step(batch: int) -> Step:
    """Forward, loss with weight decay, backward, and SGD with momentum."""
    model, optimizer = resnet50(), tf.keras.optimizers.SGD(0.001, momentum=0.9)
    optimizer.build(model.trainable_variables)

    def step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(labels, model(images, training=True))
            loss = tf.reduce_mean(losses) + tf.add_n(model.losses)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    labels = tf.random.uniform([batch], 0, CLASSES, tf.int32)
    return tf.function(step), (tf.random.normal([batch, IMAGE, IMAGE, 3]), labels)


def bert_layer() -> Any:
    """One TransformerEncoderBlock of BERT-base, with its dropout."""

    def dense(x: Any, width: int) -> Any:
        return layers.EinsumDense("abc,cd->abd", (None, width), bias_axes="d")(x)

    def add_and_normalize(x: Any, y: Any) -> Any:
        return layers.LayerNormalization(epsilon=1e-12)(x + layers.Dropout(0.1)(y))

    tokens, mask = layers.Input((SEQUENCE, HIDDEN)), layers.Input((SEQUENCE, SEQUENCE))
    attention = layers.MultiHeadAttention(HEADS, HIDDEN // HEADS, dropout=0.1)
    x = add_and_normalize(tokens, attention(tokens, tokens, attention_mask=mask))
    inner = tf.keras.activations.gelu(dense(x, INNER), approximate=True)
    return tf.keras.Model([tokens, mask], add_and_normalize(x, dense(inner, HIDDEN)))


def bert_step(batch: int) -> Step:
    """Forward, and the gradients of the weights and of the input, as inside a stack of layers."""
    layer = bert_layer()

    def step(tokens: Any, mask: Any, upstream: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(tokens)
            output = layer([tokens, mask], training=True)
        return output, tape.gradient(output, [tokens, *layer.trainable_variables], upstream)

    tokens, upstream = tf.unstack(tf.random.normal([2, batch, SEQUENCE, HIDDEN]))
    return tf.function(step), (tokens, tf.ones([batch, SEQUENCE, SEQUENCE]), upstream)
