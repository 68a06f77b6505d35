"""Hugging Face's DistilBERT learns eight sentences, half of them on each rank."""

import hashlib
import json

import horovod.tensorflow.keras as hvd
import numpy as np
import tensorflow as tf
from transformers import AutoTokenizer, TFAutoModelForSequenceClassification

NAME = "distilbert/distilbert-base-uncased"
WORDS = ["wonderful", "lovely", "awful", "dreadful", "superb", "great", "boring", "terrible"]

hvd.init()
tokens = dict(AutoTokenizer.from_pretrained(NAME)([f"it was {word}" for word in WORDS], return_tensors="np"))
labels, mine = np.array([1, 1, 0, 0] * 2), slice(hvd.rank(), None, hvd.size())
model = TFAutoModelForSequenceClassification.from_pretrained(NAME)
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.Adam(5e-5)))
shard = {name: values[mine] for name, values in tokens.items()}
callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
losses = model.fit(shard, labels[mine], epochs=8, callbacks=callbacks, verbose=0).history["loss"]
digest = hashlib.sha256(b"".join(weights.tobytes() for weights in model.get_weights())).hexdigest()
print(json.dumps({"weights": digest, "first": losses[0], "last": losses[-1]}))
