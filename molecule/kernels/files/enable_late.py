"""Loads plain_fit.py's model into a stock TensorFlow, and then turns the kernels on."""

import tensorflow as tf

from fxstack import kernels

model, images = tf.saved_model.load("saved"), tf.ones((1, 8, 8, 3))
for way in ("stock", "fxstack"):
    if way == "fxstack":
        kernels.enable()
    tf.nn.conv2d(images, tf.ones((5, 5, 3, 16)), 1, "SAME")
    print("answer", kernels.status().way, *model(images).numpy()[0], flush=True)
