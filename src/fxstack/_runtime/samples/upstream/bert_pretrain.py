"""BERT's pre-training by create_pretraining_data.py and run_pretraining.py."""

from __future__ import annotations

import math
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples import order
from fxstack._runtime.samples.job import Input, Job
from fxstack._runtime.samples.text import pretraining, wordpiece
from fxstack._runtime.samples.upstream import code, logs

_MASKED, _MOST_REPEATS = 0.15, 10


def load(values: Json, deployed: Path, ranks: int) -> Input:
    code.BERT.find()
    text, tokenizer = pretraining.read(values["data"], deployed), wordpiece.tokenizer(deployed)
    visible = [document for document in text.documents if any(map(tokenizer.encode, document))]
    if len(visible) < 2:
        raise BadInputError(f"{values['data']} needs two documents with visible text. Give another --data.")
    files = wordpiece.vocabulary_file(deployed), wordpiece.first_weights(values, deployed)
    return Input((text._replace(documents=visible), *files), values["steps"], 1)


def share(documents: list[list[str]], seed: int, rank: int, ranks: int) -> list[list[str]]:
    """A rank needs two, to draw an unrelated sentence. With fewer, all take the whole text."""
    return order.shuffled(documents, seed)[rank::ranks] if len(documents) >= 2 * ranks else documents


def run(job: Job) -> Json:
    code.default_threads(job.values, openmp=9 if job.ranks == 1 else 8, inter=2, intra=24)
    code.BERT.enter()
    from fxstack._runtime.samples.upstream import bert
    from fxstack._runtime.samples.upstream.session import start

    values, (text, vocabulary, weights) = job.values, job.input.content
    with start(job, logs.bert(values["batch"])) as session:
        training, scratch = bert.Training(session, vocabulary, weights), session.scratch
        # Each rank prepares its own share, and no more of it than it will take.
        wanted = max(2, (job.input.steps - session.first_step) * values["batch"])
        own = order.shuffled(share(text.documents, values["seed"], job.rank, job.ranks), session.seed)[
            :wanted
        ]
        pretraining.write(text._replace(documents=own), scratch / "text.txt")
        length = values["length"]
        shape = {"max_seq_length": length, "max_predictions_per_seq": math.ceil(length * _MASKED)}
        code.call(
            "official.nlp.data.create_pretraining_data",
            input_file=scratch / "text.txt",
            output_file=scratch / "train.tfrecord",
            vocab_file=training.vocabulary,
            do_lower_case=False,
            masked_lm_prob=_MASKED,
            random_seed=session.seed,
            dupe_factor=min(_MOST_REPEATS, math.ceil(wanted / len(own))),
            **shape,
        )
        training.run("run_pretraining", input_files=scratch / "train.tfrecord", **shape)
        return session.comm.result({"train": training.finish(text.origin, training.encoder)})
