"""`fxstack example`: train.py as it stands here, and a job script for it."""

from __future__ import annotations

import importlib.util
import shlex
import shutil
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.own_release import Release

_REQUESTS = {
    "slurm": "# Submit with: sbatch job.sh\n#SBATCH --nodes=2 --ntasks-per-node=4 --exclusive --time=0:30:00",
    "pjm": "# Submit with: pjsub job.sh\n#PJM -L node=2\n#PJM -L elapse=0:30:00\n#PJM --mpi proc=8",
}
_JOB = """#!/bin/bash
{request}

source {activate}  # or your venv's bin/activate

# The ranks get SIGTERM shortly before the time limit, and train.py then saves. Submit again to go on.
# --retries restarts it after a crash or a stall.
exec fxstack run --retries 2 -- python train.py
"""


def write(folder: Path, release: Release, scheduler: str | None) -> list[Path]:
    if not importlib.util.find_spec("keras"):
        raise BadInputError(
            f"The example needs Keras 3, which {release.path.name} lacks. Load another release."
        )
    request = _REQUESTS[scheduler or ("pjm" if shutil.which("pjsub") else "slurm")]
    files = {
        folder / "train.py": Path(__file__).with_name("train.py").read_text(encoding="utf-8"),
        folder / "job.sh": _JOB.format(
            request=request, activate=shlex.quote(str(release.path / "bin/activate"))
        ),
    }
    for file in filter(Path.exists, files):
        raise BadInputError(f"{file} exists, and was left as it is. Give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        file.write_text(text, encoding="utf-8")
    return list(files)
