"""A user's Keras script for Horovod, which knows nothing of fxstack."""

import json

import horovod.tensorflow.keras as hvd
import numpy as np
import tensorflow as tf

hvd.init()
random = np.random.default_rng(hvd.rank())
labels = random.integers(0, 2, 160)
images = random.normal(labels[:, None, None, None], size=(160, 8, 8, 3)).astype("float32")

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
model = tf.keras.Sequential(
    [layers.Conv2D(16, 3), layers.ReLU(), layers.Conv2D(16, 3), layers.Flatten(), layers.Dense(2)]
)
model.compile(
    hvd.DistributedOptimizer(tf.keras.optimizers.legacy.SGD(0.05)),
    tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
)
losses = model.fit(images, labels, batch_size=32, epochs=3, verbose=0).history["loss"]
if hvd.rank() == 0:
    tf.saved_model.save(model, "saved")
answer = model(np.ones((1, 8, 8, 3), "float32")).numpy()[0].tolist()
print("\n" + json.dumps({"ranks": hvd.size(), "losses": losses, "answer": answer}))
