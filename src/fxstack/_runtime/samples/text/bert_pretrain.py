"""Pre-training: BERT fills in masked word pieces, and tells whether a passage follows another."""

from __future__ import annotations

from typing import Any

from fxstack._core.files import Json
from fxstack._runtime.samples import large, order
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.text import bert


def run(job: Job) -> Json:
    comm, values, (examples, weights) = large.start(job), job.values, job.input.content
    model = bert.Bert(values["size"], examples.tokenizer.size, masked_words=True)
    if weights:
        model.start_from(weights)

    def measure(batch: Json) -> tuple[Json, Json]:
        logits = model(batch, training=True)
        words, filled = bert.judge(batch["masked_lm_ids"], logits["words"], batch["masked_lm_weights"])
        sentences, told = bert.judge(batch["next_sentence_labels"], logits["classes"])
        return {"loss": words + sentences, "masked_accuracy": filled, "next_accuracy": told}, {}

    def batches(step: int) -> Any:
        return bert.dataset(
            lambda: examples.batches(values["batch"], values["seed"], job.rank, job.ranks, step)
        )

    example = bert.stacked([examples.example(0, order.generator())])
    test = large.UnscoredExample({name: example[name] for name in (*bert.INPUTS, "masked_lm_positions")}, {})
    task = large.Task(model, bert.optimizer(values["rate"], job.input.steps), measure, batches, model, test)
    figures = large.train(job, comm, task)
    return comm.result({"train": {**figures, "data": examples.origin, "first_weights": values["weights"]}})
