"""BERT's fine-tuning by create_finetuning_data.py and run_classifier.py."""

from __future__ import annotations

import json
from pathlib import Path

from fxstack._core.files import Json
from fxstack._runtime.samples import order
from fxstack._runtime.samples.job import Input, Job
from fxstack._runtime.samples.text import mrpc, wordpiece
from fxstack._runtime.samples.upstream import code, logs


def load(values: Json, deployed: Path, ranks: int) -> Input:
    code.BERT.find()
    pairs, per_epoch = mrpc.chosen(values, deployed, ranks)
    files = wordpiece.vocabulary_file(deployed), wordpiece.first_weights(values, deployed)
    return Input((pairs, *files), values["steps"] or per_epoch, per_epoch)


def run(job: Job) -> Json:
    code.default_threads(job.values, openmp=4 if job.ranks == 1 else 8, inter=2, intra=24)
    code.BERT.enter()
    from fxstack._runtime.samples.upstream import bert
    from fxstack._runtime.samples.upstream.session import start

    values, (pairs, vocabulary, weights) = job.values, job.input.content
    with start(job, logs.bert(values["batch"])) as session:
        training, scratch = bert.Training(session, vocabulary, weights), session.scratch
        own = order.shuffled(pairs.train[job.rank :: job.ranks], session.seed)
        mrpc.write(pairs._replace(train=own), scratch)
        train, test, facts = scratch / "train.tfrecord", scratch / "dev.tfrecord", scratch / "facts.json"
        code.call(
            "official.nlp.data.create_finetuning_data",
            classification_task_name="MRPC",
            input_data_dir=scratch,
            vocab_file=training.vocabulary,
            do_lower_case=False,
            max_seq_length=values["length"],
            train_data_output_path=train,
            eval_data_output_path=test,
            meta_data_file_path=facts,
        )
        files = {"train_data_path": train, "eval_data_path": test, "input_meta_data_path": facts}
        training.run("run_classifier", eval_batch_size=4, **files)
        summary = json.loads((session.checkpoints.folder / "summaries/training_summary.txt").read_text())
        trained = training.finish(pairs.origin, training.model)
        return session.comm.result({"train": {**trained, "test_accuracy": summary.get("eval_metrics")}})
