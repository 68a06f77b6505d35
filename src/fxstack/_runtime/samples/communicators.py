"""The collective operations that the samples' shared code needs, by Horovod or by tf.distribute."""

from __future__ import annotations

import json
import socket
from abc import ABC, abstractmethod
from typing import Any, Sequence

import numpy as np
import tensorflow as tf

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._runtime.samples.job import Job


class Communicator(ABC):
    backend: str

    def __init__(self, job: Job, rank: int, ranks: int) -> None:
        if (rank, ranks) != (job.rank, job.ranks):
            raise FxstackError(
                f"This process was started as rank {job.rank} of {job.ranks}, but is rank {rank} of {ranks}. "
                "Start it with `fxstack run`; if you did, run `fxstack doctor`."
            )
        self._rank, self._ranks = rank, ranks

    @abstractmethod
    def _sum(self, array: Any) -> Any:
        """The sum of all ranks' float64 arrays."""

    def mean(self, tensor: Any) -> Any:
        """Over all ranks, inside a tf.function."""
        raise NotImplementedError

    def gather(self, value: object) -> list[Any]:
        """Every rank's short JSON value, in the ranks' order. Each fills its own row of a table."""
        table = np.zeros((self._ranks, 256))
        table[self._rank] = list(json.dumps(value).encode().ljust(256))
        return [json.loads(row.astype(np.uint8).tobytes()) for row in self._sum(table)]

    def broadcast(self, variables: Sequence[Any]) -> None:
        """Give every rank the values of rank 0."""
        for variable in variables:
            own = np.asarray(variable.numpy())
            first = self._sum(own.astype(np.float64) if self._rank == 0 else np.zeros(own.shape))
            variable.assign(np.asarray(first, own.dtype))

    def result(self, runs: Json) -> Json:
        """Every rank waits here, so none leaves while rank 0 still writes."""
        hosts = self.gather(socket.gethostname())
        return {"hosts": hosts, "backend": self.backend, "tensorflow": tf.__version__, "runs": runs}


class SingleRank(Communicator):
    backend = "none"

    def __init__(self, job: Job) -> None:
        super().__init__(job, 0, 1)

    def _sum(self, array: Any) -> Any:
        return array

    def mean(self, tensor: Any) -> Any:
        return tensor

    def broadcast(self, variables: Sequence[Any]) -> None:
        pass


class HorovodCommunicator(Communicator):
    @classmethod
    def start(cls, job: Job) -> HorovodCommunicator:
        import horovod.tensorflow as hvd

        hvd.init()
        return cls(job)

    def __init__(self, job: Job) -> None:
        import horovod.tensorflow as hvd  # here, so that tf.distribute's workers do without it

        self._hvd = hvd
        self.backend = "mpi" if hvd.mpi_enabled() else "gloo"
        super().__init__(job, hvd.rank(), hvd.size())

    def _sum(self, array: Any) -> Any:
        return self._hvd.allreduce(tf.constant(array), op=self._hvd.Sum).numpy()

    def mean(self, tensor: Any) -> Any:
        # An embedding's sparse gradient is made dense: gathered, it would grow with the number of ranks.
        return self._hvd.allreduce(tf.convert_to_tensor(tensor), op=self._hvd.Average)

    def broadcast(self, variables: Sequence[Any]) -> None:
        # In one graph: one by one, each of a model's hundreds would wait for all ranks in turn.
        together = tf.function(lambda own: [self._hvd.broadcast(each, 0) for each in own], autograph=False)
        for variable, value in zip(variables, together([tf.convert_to_tensor(each) for each in variables])):
            variable.assign(value)


class StrategyCommunicator(Communicator):
    backend = "grpc"

    def __init__(self, job: Job, strategy: Any) -> None:
        self._strategy = strategy
        super().__init__(job, job.rank, strategy.num_replicas_in_sync)

    def _sum(self, array: Any) -> Any:
        with tf.device(self._strategy.extended.worker_devices[0]):  # TensorFlow 2.2 would pick localhost
            own = tf.identity(array)
            return self._strategy.reduce(tf.distribute.ReduceOp.SUM, own, axis=None).numpy()
