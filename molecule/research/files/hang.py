"""Rank 1 hangs in its first attempt, after a few steps in which it is the slower one."""

import os
import time

import horovod.tensorflow as hvd
import tensorflow as tf


def read_batch(step):
    hangs = step == 10 and os.environ["FXSTACK_ATTEMPT"] == "1"
    time.sleep(hvd.rank() * (3600 if hangs else 0.3))


hvd.init()
for step in range(20):
    read_batch(step)
    hvd.allreduce(tf.ones(4))
