"""Fine-tuning: BERT tells whether two sentences mean the same."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from fxstack._core.files import Json
from fxstack._runtime.samples import large, order
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.text import bert, mrpc

_TEST_BATCH = 32


class _Test:
    def __init__(self, examples: list[Json]) -> None:
        self._all = bert.stacked(examples)
        self.example = {name: self._all[name][:1] for name in bert.INPUTS}

    def _batch(self, start: int) -> Json:
        rows = slice(start, start + _TEST_BATCH)
        longest = self._all["input_mask"][rows].sum(axis=1).max()  # padding costs time and changes nothing
        return {name: self._all[name][rows, :longest] for name in bert.INPUTS}

    def score(self, predict: Callable[[Any], Any]) -> Json:
        labels = self._all["labels"]
        logits = [predict(self._batch(start)) for start in range(0, len(labels), _TEST_BATCH)]
        loss, accuracy = bert.judge(labels, np.concatenate(logits))
        return {"test_loss": float(loss), "test_accuracy": float(accuracy)}


def run(job: Job) -> Json:
    comm, values, (pairs, tokenizer, weights) = large.start(job), job.values, job.input.content
    model = bert.Bert(values["size"], tokenizer.size, masked_words=False)
    if weights:
        model.start_from(weights)

    def encode(pair: mrpc.Pair) -> Json:
        inputs = tokenizer.pair(tokenizer.encode(pair.first), tokenizer.encode(pair.second), values["length"])
        return {**inputs, "labels": pair.label}

    def measure(batch: Json) -> tuple[Json, Json]:
        loss, accuracy = bert.judge(batch["labels"], model(batch, training=True)["classes"])
        return {"loss": loss, "accuracy": accuracy}, {}

    examples = list(map(encode, pairs.train))

    def epoch(number: int) -> list[Json]:
        return order.shuffled(examples, values["seed"], number)

    task = large.Task(
        model,
        bert.optimizer(values["rate"], job.input.steps),
        measure,
        lambda step: bert.dataset(lambda: order.deal(epoch, values["batch"], job.rank, job.ranks, step)),
        lambda batch: model(batch)["classes"],
        _Test(list(map(encode, pairs.dev))),
    )
    figures = large.train(job, comm, task)
    return comm.result({"train": {**figures, "data": pairs.origin, "first_weights": values["weights"]}})
