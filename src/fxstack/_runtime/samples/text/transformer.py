"""OpenNMT-tf's Transformer, loss and schedule, unchanged, on the common training path.

Its runner is left out, since that needs TensorFlow Addons, which ended with TensorFlow 2.15.
"""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path
from typing import Any, Callable

import numpy as np
import tensorflow as tf
import tf_keras

from fxstack._core.files import Json
from fxstack._runtime.samples import garden, large, order
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.text import translation
from fxstack._runtime.samples.text.translation import Pair

_SMALL = {"num_layers": 2, "num_units": 64, "num_heads": 4, "ffn_inner_dim": 128}
_BLANK, _START, _END = range(len(translation.SPECIAL))
_TESTED, _TEST_BATCH = 256, 32  # pairs


class _Encoding:
    def __init__(self, vocabularies: list[list[str]]) -> None:
        # A special word in the text counts as unknown: <blank> would pass for padding.
        self._ids = [{word: n for n, word in enumerate(words) if n > _END} for words in vocabularies]
        self._unknown = list(map(len, vocabularies))

    def __call__(self, pairs: list[Pair], width: int = 0) -> Json:
        sources, targets = (
            [[ids.get(word, unknown) for word in sentence] for sentence in side]
            for side, ids, unknown in zip(zip(*pairs), self._ids, self._unknown)
        )
        rows = {
            "source": sources,
            "target": [[_START, *target] for target in targets],
            "next": [[*target, _END] for target in targets],
        }
        return {name: _table(each, width or max(map(len, each))) for name, each in rows.items()}


def _table(rows: list[list[int]], width: int) -> Any:
    return np.array([row + [_BLANK] * (width - len(row)) for row in rows], np.int32)


def _length(ids: Any) -> Any:
    return tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)


def _logits(model: Any, batch: Json, training: bool) -> Any:
    """Of each next word. Calling the model itself would start a beam search when it is not training."""
    source, target = batch["source"], batch["target"]
    embedded = model.features_inputter({"ids": source})
    memory, _, length = model.encoder(embedded, _length(source), training=training)
    state = model.decoder.initial_state(memory=memory, memory_sequence_length=length)
    embedded = model.labels_inputter({"ids": target})
    return model.decoder(embedded, _length(target), state=state, training=training)[0]


def _loss(model: Any, logits: Any, batch: Json, training: bool) -> tuple[Any, Any]:
    """Its sum, and over how many words. Labels are smoothed only in training."""
    labels = {"ids_out": batch["next"], "length": _length(batch["next"])}
    total, words, _ = model.compute_loss(logits, labels, training=training)
    return total, words


class _Test:
    def __init__(self, model: Any, corpus: translation.Corpus, encode: _Encoding) -> None:
        self._model, self._pairs, self._encode = model, corpus.validation[:_TESTED], encode
        self.example = encode(corpus.train[:1], translation.LONGEST + 1)
        del self.example["next"]

    def score(self, predict: Callable[[Any], Any]) -> Json:
        starts = range(0, len(self._pairs), _TEST_BATCH)
        batches = (self._encode(self._pairs[start : start + _TEST_BATCH]) for start in starts)
        losses = [_loss(self._model, predict(batch), batch, training=False) for batch in batches]
        return {"test_loss": float(np.divide(*np.sum(losses, axis=0))) if losses else None}


def run(job: Job) -> Json:
    garden.load()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "OpenNMT-tf supports TensorFlow versions")
        import opennmt

    comm, values, corpus = large.start(job), job.values, job.input.content
    model = opennmt.models.Transformer(**(_SMALL if values["size"] == "small" else {}))
    settings = model.auto_config()["params"]  # the vendor's: label smoothing, Adam's betas, the dimension
    with tempfile.TemporaryDirectory() as scratch:
        folder = job.output.folder / "train" if job.output else Path(scratch)  # the saved model needs them
        encode = _Encoding(translation.write_vocabularies(corpus, folder, values["vocabulary"]))
        files = {"source_vocabulary": folder / "src-vocab.txt", "target_vocabulary": folder / "tgt-vocab.txt"}
        model.initialize({name: str(path) for name, path in files.items()}, settings)
    test = _Test(model, corpus, encode)
    _logits(model, encode(corpus.train[:1]), training=False)  # makes the variables

    def measure(batch: Json) -> tuple[Json, Json]:
        total, words = _loss(model, _logits(model, batch, training=True), batch, training=True)
        lengths = _length(batch["source"])
        counts = {"examples": tf.size(lengths), "source_words": tf.reduce_sum(lengths), "target_words": words}
        return {"loss": total / comm.mean(words)}, counts  # each word weighs the same, whichever rank has it

    def batches(step: int) -> Any:
        def epoch(number: int) -> list[list[Pair]]:
            return translation.batches(corpus.train, values["batch"], values["seed"], number)

        return tf.data.Dataset.from_generator(
            lambda: (encode(pairs) for (pairs,) in order.deal(epoch, 1, job.rank, job.ranks, step)),
            output_signature=dict.fromkeys(
                ("source", "target", "next"), tf.TensorSpec((None, None), tf.int32)
            ),
        )

    dimension = settings["decay_params"]["model_dim"]
    rate = opennmt.schedules.NoamDecay(values["rate"], dimension, values["ramp_steps"])
    optimizer = tf_keras.optimizers.Adam(rate, **settings["optimizer_params"])
    task = large.Task(model, optimizer, measure, batches, lambda batch: _logits(model, batch, False), test)
    return comm.result({"train": {**large.train(job, comm, task), "data": corpus.origin}})
