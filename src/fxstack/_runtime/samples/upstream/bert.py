"""The patches to upstream's own training loop, which both of its BERT programs use."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import tensorflow as tf
from official.modeling import model_training_utils
from official.nlp import optimization
from official.nlp.bert import input_pipeline, model_saving_utils
from official.utils.misc import keras_utils

from fxstack._core.files import Json
from fxstack._runtime.samples.text import published
from fxstack._runtime.samples.upstream import code
from fxstack._runtime.samples.upstream.checkpoints import KEEP
from fxstack._runtime.samples.upstream.session import Session

_SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}


class Training(tf.keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, session: Session, vocabulary: Path, weights: Path | None) -> None:
        super().__init__()
        self._session, self._weights = session, weights
        self.vocabulary = session.scratch / "vocab.txt"
        self.vocabulary.symlink_to(vocabulary)

    def run(self, program: str, **options: object) -> None:
        session, values = self._session, self._session.job.values
        config = {"vocab_size": self.vocabulary.read_bytes().count(b"\n"), "type_vocab_size": 2}
        config.update(_SMALL if values["size"] == "small" else {})  # upstream's defaults are BERT-Base
        (session.scratch / "bert.json").write_text(json.dumps(config))
        self._patch()
        code.call(
            f"official.nlp.bert.{program}",
            bert_config_file=session.scratch / "bert.json",
            model_dir=session.checkpoints.folder,
            train_batch_size=values["batch"],
            learning_rate=values["rate"],
            steps_per_loop=1,
            distribution_strategy="one_device",
            num_gpus=0,
            **options,
        )

    def finish(self, data: str, exported: Any) -> Json:
        export = code.need(model_saving_utils, "export_bert_model")
        weights = [variable.numpy() for variable in self.model.trainable_variables]
        return self._session.finish(weights, data, lambda folder: export(str(folder), exported))

    def _patch(self) -> None:
        session, job, steps = self._session, self._session.job, self._session.job.input.steps
        # Eight readers of one file would repeat each example, and their threads crash TensorFlow 2.2 when
        # the loop ends. A thousand batches read ahead would take time from the first steps.
        readers = "cycle_length=8,\n      num_parallel_calls=tf.data.experimental.AUTOTUNE)"
        ahead = {"prefetch(1024)": "prefetch(2)"}
        code.edit(input_pipeline, "create_pretrain_dataset", {readers: "cycle_length=1\n)", **ahead})
        code.edit(input_pipeline, "create_classifier_dataset", ahead)
        # So that a build from source takes the same path as the wheel, and has no graph loop around one step.
        code.edit(
            model_training_utils, "run_customized_training_loop", {"tf.test.is_built_with_cuda()": "True"}
        )

        @code.around(optimization, "create_optimizer")
        def _optimizer(create: Any, rate: float, *_: object) -> Any:
            optimizer = create(rate, steps, steps // 10)
            session.distribute(optimizer)
            return optimizer

        @code.around(model_training_utils, "run_customized_training_loop")
        def _loop(loop: Any, model_fn: Any, **options: Any) -> Any:
            timer = code.need(keras_utils, "TimeHistory")(job.values["batch"], log_steps=1)
            timer.last_log_step = session.first_step
            # Half an epoch, since upstream evaluates twice after a whole one.
            options.update(steps_per_epoch=2 * steps, epochs=0.5, custom_callbacks=[self, timer])
            if job.rank:
                options["eval_input_fn"] = None
            return loop(model_fn=lambda: self._begin(*model_fn()), **options)

        @code.around(model_training_utils, "_save_checkpoint")
        def _save(save: Any, *args: Any) -> None:
            self._save()
            if session.checkpoints.wanted and args[-1].startswith("pretrained/"):  # the encoder by itself
                save(*args)

    def _begin(self, model: Any, encoder: Any) -> tuple[Any, Any]:
        session, optimizer = self._session, model.optimizer
        self.model, self.encoder = model, tf.keras.Model(encoder.inputs, encoder.outputs)  # it is a Network
        optimizer._create_slots(model.trainable_variables)  # now, to be broadcast
        state = tf.train.Checkpoint(model=model, optimizer=optimizer)
        self._manager = tf.train.CheckpointManager(state, str(session.checkpoints.folder), KEEP)
        if self._manager.latest_checkpoint:
            state.restore(self._manager.latest_checkpoint)
        elif self._weights and not session.job.rank:
            start_from(encoder, self._weights)
        session.broadcast(model, optimizer)
        return model, encoder

    def on_batch_begin(self, batch: int, logs: Json | None = None) -> None:
        """Here, the last step's loss has been logged, and this one's time has not begun."""
        if batch % self._session.job.values["checkpoint_every"] == 0:
            self._save()

    def _save(self) -> None:
        checkpoints, step = self._session.checkpoints, int(self.model.optimizer.iterations)
        if checkpoints.wanted and step > checkpoints.step:
            self._manager.save(step)
            checkpoints.record(step)


def start_from(encoder: Any, weights: Path) -> None:
    """As the vendor's --init_checkpoint, this leaves the heads random."""
    arrays = published.read(weights)
    for variable in encoder.variables:
        name = published.encoder_name(variable.name.replace("self_attention_output/", "attention_output/"))
        array = arrays[name] if name.endswith("embeddings.weight") else arrays[name].T
        variable.assign(array.reshape(variable.shape))
