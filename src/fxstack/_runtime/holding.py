"""Marks this process's release as in use, so that it is not pruned. _node/release/holds.py reads the marks.

It runs at the start of every Python process, and so imports little and never fails.
"""

import os
import sys

_RANKS = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "HOROVOD_RANK")
_F_OFD_SETLK = 37  # a classic lock would end when the process closes any other handle of the file
_held: "dict[str, list[int]]" = {}  # each release's open lock file


def hold(release: str) -> None:
    """Of a job's ranks only the first does, so the cost does not grow with the job."""
    folder, name = os.path.split(release)
    if os.path.basename(folder) != "releases" or release in _held:
        return
    _held[release] = []
    if all(os.environ.get(variable, "0") == "0" for variable in _RANKS):
        _lock(release)
        if os.path.basename(sys.prefix) != name and not os.path.exists(f"{release}/etc/staged-from"):
            _leave_link(name, os.path.dirname(os.path.dirname(folder)))


def let_go() -> None:
    """For a command that lists holds, and is no job itself."""
    for descriptors in _held.values():
        while descriptors:
            os.close(descriptors.pop())


def _lock(release: str) -> None:
    """A read lock needs no right to write, and ends with the process or its node."""
    import fcntl
    import struct

    try:
        whole_file = struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0)
        _held[release].append(os.open(f"{release}/etc/in-use", os.O_RDONLY))
        fcntl.fcntl(_held[release][0], _F_OFD_SETLK, whole_file)
    except OSError:
        return  # on a mount without locks, the process itself is found


def _leave_link(name: str, prefix: str) -> None:
    """It points to the user's venv, and counts for as long as that names the release."""
    import binascii

    link = f"{name}@{os.getuid()}-{binascii.crc32(os.fsencode(sys.prefix)):08x}"
    for folder in (f"{prefix}/.fxstack/holds", "/var/lib/fxstack/holds"):
        try:
            os.symlink(sys.prefix, f"{folder}/{link}")
        except FileExistsError:
            return
        except OSError:
            continue  # this node mounts the prefix read-only
        return
