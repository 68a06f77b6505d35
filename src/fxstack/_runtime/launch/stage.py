"""`fxstack run --stage`: ranks read from their node's own disk, and spare the shared file system."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Mapping

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import delete
from fxstack._core.own_release import Release
from fxstack._core.process import attempt, tail
from fxstack._node.system.job_keys import ssh_options
from fxstack._runtime import venvs
from fxstack._runtime.launch import allocation, archive, logs, network
from fxstack._runtime.launch.command import Launch
from fxstack._runtime.launch.copies import Copy, Plan
from fxstack._runtime.launch.request import Request

_AT_ONCE = 16  # over SSH, all copies leave by one network port
_TRANSFER_SECONDS = 900
_ROOM = 2 << 30
_WRAPPER = "fxstack._runtime.launch.rank"
_LACKING = "FXSTACK-LACKING"
# Arguments: the user's folder, the copy's name, and the archive. One line without `!`, for tcsh.
_ENTER = (
    'set -eu; umask 077; mkdir -p "$1"; if [ -L "$1" ] || [ "$(stat -c %u "$1")" -ne "$(id -u)" ]; then '
    'echo "$1 belongs to someone else" >&2; exit 1; fi; cd "$1"; exec 9>.lock; flock 9; '
    'if [ -d "$2" ]; then touch "$2"; exit; fi; '
)
# A minimal EL8 has no tar.
_WITHOUT_TAR = "/usr/libexec/platform-python -I -c " + shlex.quote(
    'import sys, tarfile; tarfile.open(fileobj=sys.stdin.buffer, mode="r|").extractall(".unfinished")'
)
_ASK = _ENTER + f"echo {_LACKING}"
_UNPACK = _ENTER + (
    f"find . -maxdepth 1 -name '????????????' -mtime +{archive.KEEP_DAYS} -exec chmod -R u+w {{}} \\; "
    "-exec rm -rf {} +; drop() { chmod -R u+w .unfinished 2>/dev/null || true; rm -rf .unfinished; }; "
    "trap drop EXIT; drop; mkdir .unfinished; "
    'if [ "$3" = - ]; then exec 8<&0; else exec 8<"$3"; fi; '
    f"if command -v tar >/dev/null; then tar -xf - -C .unfinished; else {_WITHOUT_TAR}; fi <&8; "
    f'ls .unfinished/{archive.WHOLE} >/dev/null; mv .unfinished "$2"'
)


def default_folder(inherited: Mapping[str, str]) -> str:
    return allocation.local_folder(inherited, _ROOM) or "/var/tmp"  # noqa: S108 (a private folder goes inside)


def plan(launch: Launch, release: Release, request: Request, inherited: Mapping[str, str]) -> Plan:
    folder = request.stage_dir or default_folder(inherited)
    if not re.fullmatch(r"/[\w/.+-]*", folder):  # it goes into scripts' first lines, and sbcast reads %
        raise BadInputError(f"--stage-dir is {folder!r}. Give a full path without spaces or symbols.")
    of_program = Path(launch.command[launch.command.index(_WRAPPER) + 1]).parent.parent
    venv = of_program if venvs.release_of(of_program) else venvs.active(release, inherited)
    base = venv and venvs.release_of(venv)
    if base and os.path.realpath(base) != os.path.realpath(release.path):
        logs.say(f"{venv} is not staged, since it is on {base.name}. To stage it, run {base}/bin/fxstack.")
        venv = None
    return Plan(Path(folder, f"fxstack-stage-{os.getuid()}"), release, venv, request.stage_data)


def redirect(launch: Launch, release: Release, staged: Plan) -> Launch:
    """The same launch, with the wrapper, the program, its data and the search paths from the copies."""
    words = list(launch.command)
    wrapper = words.index(_WRAPPER)
    pythons = [at for at, word in enumerate(words[:wrapper]) if word.startswith(f"{release.path}/bin/python")]
    for index in (*pythons, wrapper + 1):
        words[index] = staged.moved(words[index])
    words[wrapper + 2 :] = map(staged.moved_argument, words[wrapper + 2 :])
    settings = {name: staged.moved(value) for name, value in launch.settings.items()}
    data = {"FXSTACK_STAGED_DATA": ":".join(staged.data.values())} if staged.data else {}
    return dataclasses.replace(
        launch,
        command=words,
        settings=settings,
        environment={**launch.environment, **settings},
        users={**launch.users, **data},
    )


def spread(launch: Launch, release: Release, staged: Plan, inherited: Mapping[str, str]) -> None:
    """Returns once every node has the copies. A node keeps them for later jobs."""
    for copy in staged.copies:
        file = archive.cached(copy, staged)
        try:
            _send(launch, release, staged.root, copy, file, inherited)
        except FxstackError as error:
            room = f"{file.stat().st_size / 2**30:.1f} GiB"
            with contextlib.suppress(OSError):  # LLIO may refuse for a while after a transfer
                delete(file)  # it may be the cause
            raise FxstackError(
                f"The {copy.what} could not be staged on {error}\n"
                f"Give --stage-dir a local folder with {room} free for it, or leave out --stage."
            ) from None


def _send(
    launch: Launch, release: Release, root: Path, copy: Copy, file: Path, inherited: Mapping[str, str]
) -> None:
    name, scheduler = copy.name, allocation.scheduler_of(inherited)

    def script(text: str, source: object = "-") -> list[str]:
        return ["/bin/sh", "-c", text, "sh", str(root), name, str(source)]

    if launch.local and not launch.by_scheduler:
        _run(os.uname().nodename, script(_UNPACK, file))
    elif not allocation.spans_nodes(scheduler, release.manifest["mpi"]):
        ssh = ["ssh", *ssh_options(inherited.get("HOME", "/")), "--"]

        def send(host: str) -> None:
            unpack = script(_UNPACK)
            _run(host, unpack if network.is_this_node(host) else [*ssh, host, shlex.join(unpack)], file)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(send, launch.hosts))
    elif scheduler == "slurm":
        nodes = inherited["SLURM_JOB_NUM_NODES"]  # sbcast reaches all of the job's
        srun = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--mpi=none"]
        if _LACKING in _run("the job's nodes", [*srun, *script(_ASK)]):
            sent = root / f"job-{inherited['SLURM_JOB_ID']}-{os.getpid()}.tar"
            try:
                _run("the job's nodes", ["sbcast", "--force", str(file), str(sent)])
                _run("the job's nodes", [*srun, *script(_UNPACK, sent)])
            finally:
                subprocess.run([*srun, "/bin/rm", "-f", str(sent)], stdin=subprocess.DEVNULL, check=False)
    else:
        mpiexec = [f"{release.manifest['mpi']['root']}/bin/mpiexec", "-n", str(launch.ranks)]
        with _on_every_io_node(file):
            _run("the job's nodes", [*mpiexec, *script(_UNPACK, file)])


@contextlib.contextmanager
def _on_every_io_node(file: Path) -> Iterator[None]:
    """LLIO refuses a file that this job has opened, as by packing it. Nodes then read it from the servers."""
    sent = shutil.which("llio_transfer") and not attempt(["llio_transfer", str(file)], _TRANSFER_SECONDS)[0]
    try:
        yield
    finally:
        if sent:  # until then the file cannot be changed or deleted, and fills the job's cache
            attempt(["llio_transfer", "--purge", str(file)], _TRANSFER_SECONDS)


def _run(where: str, words: list[str], source: Path = Path(os.devnull)) -> str:
    with source.open("rb") as stdin:
        done = subprocess.run(
            words, stdin=stdin, capture_output=True, text=True, errors="replace", check=False
        )
    if done.returncode:
        raise FxstackError(f"{where}:\n{tail(done.stderr, 5)}")
    return done.stdout
