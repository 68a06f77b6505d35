"""Upstream's checkpoints in the output folder.

They keep TensorFlow's format, in train/upstream. For each, a small record takes the place of a checkpoint of
ours, so that the folder's checks hold: the same parameters, and no more steps than are asked for.
"""

from __future__ import annotations

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, children, delete
from fxstack._runtime.samples.output import Output, step_of
from fxstack._runtime.samples.progress import say

RUN = "train"
KEEP = 3  # for the two that are recorded, and one that a killed job had no time to record


class Checkpoints:
    def __init__(self, output: Output | None, folder: Path) -> None:
        """`folder` is what upstream is told. It is a link, since TensorFlow takes paths for patterns."""
        self._output, self.folder, self.wanted = output, folder, output is not None
        self.step = 0  # of the newest
        self.losses: list[float] = []
        if not output:
            folder.mkdir()
            return
        kept = output.folder.absolute() / RUN / "upstream"
        if RUN not in output.resume_from:
            delete(kept)  # what no record names may be of other parameters
        kept.mkdir(exist_ok=True)
        folder.symlink_to(kept)
        if RUN in output.resume_from:
            self._resume(output.resume_from[RUN])

    def record(self, step: int) -> None:
        """Upstream has just saved that step."""
        if not self._output or step <= self.step:
            return
        name = Path(tf.train.latest_checkpoint(str(self.folder))).name
        for path in children(self.folder):
            if path.name.startswith(f"{name}."):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        record = json.dumps({"format": 1, "upstream": name, "losses": self.losses})
        self._output.write_checkpoint(RUN, step, lambda stream: np.savez(stream, record=record.encode()))
        self.step = step

    def _resume(self, newest: Path) -> None:
        records = [path for path in children(newest.parent) if path.match("checkpoint-*.npz")]
        for path in reversed(records[: records.index(newest) + 1]):
            record = self._whole(path)
            if record:
                self.step, self.losses = step_of(path), record["losses"]
                self._make_latest(record["upstream"])
                say(f"{RUN}: resuming after step {self.step}, from {path}")
                return
            say(f"The checkpoint that {path} names is damaged, and is passed over.")
        raise BadInputError(f"No checkpoint in {newest.parent} is whole. Give another --output.")

    def _whole(self, path: Path) -> Json | None:
        try:
            with np.load(path) as archive:
                record = dict(json.loads(archive["record"].item()))
            if record["format"] != 1 or "upstream" not in record:
                raise BadInputError(
                    f"{path} is of another stack. Go on with the release that wrote it, "
                    "or give another --output."
                )
            reader = tf.train.load_checkpoint(str(self.folder / record["upstream"]))
            for name in reader.get_variable_to_shape_map():
                reader.get_tensor(name)  # compares its checksum
        except (tf.errors.OpError, zipfile.BadZipFile, IndexError, RuntimeError, ValueError):
            return None
        return record

    def _make_latest(self, name: str) -> None:
        state = tf.train.get_checkpoint_state(str(self.folder))
        names = [Path(path).name for path in state.all_model_checkpoint_paths] if state else []
        older = names[: names.index(name)] if name in names else []
        lines = [f'all_model_checkpoint_paths: "{each}"\n' for each in (*older, name)]
        (self.folder / "checkpoint").write_text("".join([f'model_checkpoint_path: "{name}"\n', *lines]))
