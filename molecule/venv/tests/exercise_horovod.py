"""Runs in the release, on a node, and prints what test_horovod_patches.py judges."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import horovod.tensorflow.keras as hvd
import tensorflow as tf
from horovod.runner import js_run
from horovod.runner.elastic.rendezvous import PUT_WORKER_ADDRESSES, create_rendezvous_handler
from horovod.runner.http.http_client import put_data_into_kvstore
from horovod.runner.http.http_server import RendezvousServer

seen = {"built": {"mpi": bool(hvd.mpi_built()), "gloo": bool(hvd.gloo_built())}}
seen["backend"] = hvd.callbacks.K.__name__

hvd.init()
folder = Path(tempfile.mkdtemp())
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.SGD(momentum=0.5)), "mse")
schedule = hvd.callbacks.LearningRateScheduleCallback(0.5, multiplier=0.5)
model.fit([[1.0]], [1.0], epochs=3, callbacks=[schedule], verbose=0)
seen["rate"] = float(model.optimizer.lr)
model.save(folder / "model.keras")
loaded = [load(str(folder / "model.keras")).optimizer for load in (tf.keras.models.load_model, hvd.load_model)]
seen["loaded"] = [[int(optimizer.iterations), hasattr(optimizer, "process_set")] for optimizer in loaded]

marker = folder / "ran"


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, (str(marker),)


seen["registered"] = []
driver = SimpleNamespace(
    register_worker_server=lambda host, rank, addresses, key: seen["registered"].append(
        [host, rank, addresses, key.decode()]
    )
)
server = RendezvousServer()
port = server.start(create_rendezvous_handler(driver))
put_data_into_kvstore("127.0.0.1", port, PUT_WORKER_ADDRESSES, "cn2:0", ({"lo": [("127.0.0.1", 1234)]}, b"key"))
with contextlib.suppress(OSError, RuntimeError):
    put_data_into_kvstore("127.0.0.1", port, PUT_WORKER_ADDRESSES, "cn2:1", MakesAFolder())
server.stop()
seen["pickle_ran"] = marker.exists()

shape = {name: lambda: 2 for name in ("get_num_cores", "get_num_threads", "get_num_gpus")}
with mock.patch.multiple(js_run.lsf.LSFUtils, **shape):
    file = Path(js_run.generate_jsrun_rankfile(SimpleNamespace(hosts="cn2:2", num_proc=2)))
seen["rank_file"] = {"mode": file.stat().st_mode & 0o777, "ranks": file.read_text().count("rank:")}
print(json.dumps(seen))
