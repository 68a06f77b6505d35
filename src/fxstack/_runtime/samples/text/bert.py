"""The Model Garden's BERT, and what pre-training and fine-tuning share."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow as tf
import tf_keras

from fxstack._core.files import Json
from fxstack._runtime.samples import garden
from fxstack._runtime.samples.text import published

INPUTS = ("input_word_ids", "input_mask", "input_type_ids")
_SMALL = {"hidden_size": 64, "num_layers": 2, "num_attention_heads": 2, "inner_dim": 128}


class Bert(tf_keras.layers.Layer):  # type: ignore[misc]
    """The encoder with a head of two classes. With `masked_words`, also the head that fills those in."""

    def __init__(self, size: str, pieces: int, masked_words: bool) -> None:
        garden.load()
        from official.nlp.modeling import layers, networks

        super().__init__()
        gelu, first = tf_keras.activations.gelu, tf_keras.initializers.TruncatedNormal(stddev=0.02)
        shape = _SMALL if size == "small" else {}
        self.encoder = networks.BertEncoderV2(pieces, type_vocab_size=2, inner_activation=gelu, **shape)
        self.dropout = tf_keras.layers.Dropout(0.0 if masked_words else 0.1)
        self.classes = tf_keras.layers.Dense(2, kernel_initializer=first)
        self.words = None
        example: Json = dict.fromkeys((*INPUTS, "masked_lm_positions"), np.zeros((1, 2), np.int32))
        self(example)  # makes the variables
        if masked_words:
            self.words = layers.MaskedLM(self.encoder.get_embedding_table(), activation=gelu)
            self(example)

    def call(self, batch: Json, training: bool = False) -> Json:
        encoded = self.encoder({name: batch[name] for name in INPUTS}, training=training)
        logits = {"classes": self.classes(self.dropout(encoded["pooled_output"], training=training))}
        if self.words:
            logits["words"] = self.words(encoded["sequence_output"], batch["masked_lm_positions"])
        return logits

    def start_from(self, weights: Path) -> None:
        arrays = published.read(weights)
        targets = [(published.encoder_name(each.name), each) for each in self.encoder.variables]
        if self.words:  # else the two classes are new ones
            words, classes = self.words, self.classes
            heads = [words.bias, *words.dense.variables, *words.layer_norm.variables, *classes.variables]
            targets += zip(published.HEADS, heads)
        for name, variable in targets:
            array = arrays[name] if name.endswith("embeddings.weight") else arrays[name].T
            variable.assign(array.reshape(variable.shape))


def optimizer(rate: float, steps: int) -> Any:
    """BERT's: the rate rises for a tenth of the steps, and falls to nothing at their end."""
    from official.nlp.optimization import WarmUp

    schedule = tf_keras.optimizers.schedules.PolynomialDecay(rate, steps, end_learning_rate=0.0)
    schedule = WarmUp(rate, schedule, steps // 10) if steps >= 10 else schedule
    adam = tf_keras.optimizers.AdamW(schedule, weight_decay=0.01, epsilon=1e-6, global_clipnorm=1.0)
    adam.exclude_from_weight_decay(var_names=["LayerNorm", "layer_norm", "bias"])
    return adam


def stacked(examples: list[Json]) -> Json:
    return {name: np.array([example[name] for example in examples], np.int32) for name in examples[0]}


def dataset(batches: Callable[[], Iterator[list[Json]]]) -> Any:
    signature = tf.nest.map_structure(lambda a: tf.TensorSpec(a.shape, a.dtype), stacked(next(batches())))
    return tf.data.Dataset.from_generator(lambda: map(stacked, batches()), output_signature=signature)


def judge(labels: Any, logits: Any, weights: Any = None) -> tuple[Any, Any]:
    """The mean loss, and the accuracy."""
    weights = tf.cast(tf.ones_like(labels) if weights is None else weights, tf.float32)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    right = tf.cast(tf.argmax(logits, -1, tf.int32) == labels, tf.float32)
    loss, accuracy = (tf.reduce_sum(each * weights) / tf.reduce_sum(weights) for each in (losses, right))
    return loss, accuracy
