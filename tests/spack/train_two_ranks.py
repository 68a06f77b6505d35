"""Run by test_python_packages.py on each rank: fits a line with Keras, and writes what came of it."""

import json
from pathlib import Path

import grpc
import h5py
import horovod
import horovod.tensorflow.keras as hvd
import numpy
import scipy.linalg
import tensorflow as tf

STEPS, RATE = 60, 0.2

hvd.init()
random = numpy.random.RandomState(0)
inputs = random.normal(size=(64, 3)).astype("float32")
targets = (inputs @ [[1.0], [-2.0], [0.5]] + random.normal(size=(64, 1))).astype("float32")
own = slice(hvd.rank(), None, hvd.size())  # the noise gives each share another best line

start = tf.keras.initializers.Constant(hvd.rank())  # only the broadcast makes the ranks agree
model = tf.keras.Sequential([tf.keras.layers.Dense(1, use_bias=False, kernel_initializer=start, input_dim=3)])
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.SGD(RATE)), "mse")
callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
model.fit(inputs[own], targets[own], len(inputs[own]), STEPS, verbose=0, callbacks=callbacks)
model.save(f"{hvd.rank()}.h5", include_optimizer=False)

result = {
    "ranks": hvd.size(),
    "weights": tf.keras.models.load_model(f"{hvd.rank()}.h5").get_weights()[0].ravel().tolist(),
    "best": scipy.linalg.lstsq(inputs, targets)[0].ravel().tolist(),
    "best_alone": scipy.linalg.lstsq(inputs[own], targets[own])[0].ravel().tolist(),
    "versions": [tf.__version__, horovod.__version__],
    "files": {module.__name__: module.__file__ for module in (grpc, h5py, horovod, numpy, scipy)},
}
Path(f"{hvd.rank()}.json").write_text(json.dumps(result))
