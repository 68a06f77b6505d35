"""The process of mpirun, srun or horovodrun, kept clear of the signals that are meant for the ranks."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import tempfile
from typing import Iterator

from fxstack._runtime.launch import channel, signals
from fxstack._runtime.launch.command import HOST_FILE, Launch


@contextlib.contextmanager
def started(launch: Launch, control: str) -> Iterator[subprocess.Popen[bytes]]:
    """In a session of its own, where Ctrl-C does not reach it. SIGINT ends it."""
    with contextlib.ExitStack() as stack:
        words = list(launch.command)
        if launch.host_file:
            file = stack.enter_context(tempfile.NamedTemporaryFile("w", prefix="fxstack-hosts-"))
            print(launch.host_file, end="", file=file, flush=True)
            words[words.index(HOST_FILE)] = file.name
        before = signal.pthread_sigmask(signal.SIG_BLOCK, () if launch.gloo else signals.KEPT_FROM_LAUNCHERS)
        try:
            process = subprocess.Popen(
                words,
                env={**launch.environment, channel.VARIABLE: control},
                cwd="/" if launch.gloo else None,  # horovodrun hands its folder to a shell, unquoted
                stdin=subprocess.PIPE if os.isatty(0) else None,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        yield stack.enter_context(process)


def pass_typing(process: subprocess.Popen[bytes]) -> None:
    """From another session, mpirun would not read the terminal."""
    if not process.stdin or process.stdin.closed:
        return
    with contextlib.suppress(OSError):  # it is not our controlling terminal
        if os.tcgetpgrp(0) != os.getpgrp():  # in the background, what is typed is the shell's
            return
    if all(select.select([0], [process.stdin], [], 0)[:2]):
        typed = b""
        with contextlib.suppress(OSError):
            typed = os.read(0, select.PIPE_BUF)
            process.stdin.write(typed)
        if not typed:
            process.stdin.close()
