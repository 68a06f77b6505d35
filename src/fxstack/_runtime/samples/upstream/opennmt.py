"""The Transformer by OpenNMT-tf's onmt-main, which knows Horovod."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples.job import Input, Job
from fxstack._runtime.samples.text import translation
from fxstack._runtime.samples.upstream import code, logs

_UNITS = {"full": 512, "small": 64}
_SMALL = f"""import opennmt


def model():
    sides = (opennmt.inputters.WordEmbedder({_UNITS["small"]}) for _ in range(2))
    return opennmt.models.Transformer(*sides, 2, {_UNITS["small"]}, num_heads=4, ffn_inner_dim=128)
"""


def load(values: Json, deployed: Path, ranks: int) -> Input:
    if not importlib.util.find_spec("opennmt"):
        raise BadInputError("This release lacks OpenNMT-tf. Add opennmt-tf to its stack, lock and deploy it.")
    corpus = translation.read(values["data"], deployed)
    if len(corpus.train) < ranks:
        raise BadInputError(f"{len(corpus.train)} pairs are too few for {ranks} ranks. Give more --data.")
    return Input(corpus, values["steps"], 1)


def run(job: Job) -> Json:
    code.default_threads(job.values, *((9, 2, 24) if job.ranks == 1 else (22, 1, 22)))
    os.environ.setdefault("HOROVOD_MPI_THREADS_DISABLE", "1")
    import tensorflow as tf
    import yaml

    from fxstack._runtime.samples.upstream.checkpoints import KEEP
    from fxstack._runtime.samples.upstream.session import start

    # onmt-main sets these to 0, "as the environment says", and is refused a change once Horovod has run.
    tf.config.threading.set_intra_op_parallelism_threads(0)
    tf.config.threading.set_inter_op_parallelism_threads(0)
    with start(job, logs.opennmt) as session:
        data, values = session.scratch, job.values
        translation.write(job.input.content, data)  # all of it: upstream gives each rank its share
        for side in ("src", "tgt"):
            size, vocabulary = f"--size={values['vocabulary']}", f"--save_vocab={data}/{side}-vocab.txt"
            _call("build_vocab", size, vocabulary, f"{data}/{side}-train.txt")
        config = _config(job, data, session.checkpoints.folder, KEEP)
        (data / "config.yml").write_text(yaml.safe_dump(config))
        (data / "small_transformer.py").write_text(_SMALL)
        model = (
            "--model_type=Transformer" if values["size"] == "full" else f"--model={data}/small_transformer.py"
        )
        options = [f"--config={data}/config.yml", "--auto_config", f"--seed={session.seed}", model]
        models = _patch(session)
        _call("main", *options, "train", *["--horovod"] * (job.ranks > 1))
        weights = [variable.numpy() for variable in models[0].trainable_variables]
        trained = session.finish(
            weights,
            job.input.content.origin,
            lambda folder: _call("main", *options, "export", f"--export_dir={folder}"),
        )
        return session.comm.result({"train": trained})


def _call(program: str, *words: str) -> None:
    sys.argv = [program, *words]
    code.need(importlib.import_module(f"opennmt.bin.{program}"), "main")()


def _config(job: Job, data: Path, model_dir: Path, keep: int) -> Json:
    """Where the vendor differs from --auto_config."""
    values = job.values
    return {
        "model_dir": str(model_dir),
        "data": {
            "train_features_file": f"{data}/src-train.txt",
            "train_labels_file": f"{data}/tgt-train.txt",
            "source_vocabulary": f"{data}/src-vocab.txt",
            "target_vocabulary": f"{data}/tgt-vocab.txt",
        },
        "params": {
            "optimizer": "Adam",
            "dropout": 0.1,
            "learning_rate": values["rate"],
            "decay_params": {"model_dim": _UNITS[values["size"]], "warmup_steps": values["ramp_steps"]},
        },
        "train": {
            "batch_size": values["batch"],
            "effective_batch_size": values["batch"],
            "max_step": job.input.steps,
            "sample_buffer_size": -1,
            "save_summary_steps": 1,
            "save_checkpoints_steps": values["checkpoint_every"],
            "keep_checkpoint_max": keep,
            "average_last_checkpoints": 0,
        },
    }


def _patch(session: Any) -> list[Any]:
    import tensorflow as tf
    from opennmt import training

    trainer, models = code.need(training, "Trainer"), []
    words = '"%s words/s = %d" % (name, avg)'
    pairs = '"training pairs/s = %f" % (counter.numpy() / elapsed_time)'
    changes = {"steps/s = %0.2f": "steps/s = %0.6f", words: f'{pairs} if name == "pairs" else {words}'}
    code.edit(training, "_report_training_status", changes)

    @code.around(trainer, "_update_words_counter")
    def _count(count: Any, self: Any, name: str, features: Json) -> None:
        count(self, name, features)
        if name == "source":
            count(self, "pairs", {"length": tf.size(features["length"])})

    # Upstream broadcasts only after a step, which on a resume mixes in the gradients of random weights.
    code.replace(code.need(training, "HorovodTrainer"), "_broadcast_variables", lambda _: None)

    @code.around(trainer, "__call__")
    def _train(train: Any, self: Any, *args: Any, **options: Any) -> None:
        self._model.create_variables(optimizer=self._optimizer)
        session.broadcast(self._model, self._optimizer)
        models.append(self._model)
        train(self, *args, **options)

    @code.around(trainer, "_save_checkpoint")
    def _save(save: Any, self: Any, step: int, **options: Any) -> None:
        if session.checkpoints.wanted:
            save(self, step, **options)
            session.checkpoints.record(int(step))

    return models
