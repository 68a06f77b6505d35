"""A release's choice of kernels: the jobs that inform it, and its record."""

from typing import List

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, read_record, write_record
from fxstack._core.prefix import MANIFEST, Prefix
from fxstack._core.process import attempt, clean_environment, tail
from fxstack._node.release import jobs


def has_library(prefix: Prefix, release: str) -> bool:
    return bool(read_record(prefix.releases / release / MANIFEST).get("kernels"))


def doctor(
    prefix: Prefix, release: str, user: str, backend: str, arguments: List[str], timeout: int, shared: bool
) -> Json:
    """The report, even of a step that failed."""
    path = jobs.enter(prefix, release, user, shared)
    command = [str(path / "bin/fxstack"), "doctor", "--kernels", "--json", *arguments]
    status, output = attempt(command, timeout, clean_environment(FXSTACK_KERNELS=backend))
    report = jobs.last_json(output, '{"format"')
    if not report:
        raise FxstackError(f"`{' '.join(command)}` ended with status {status}:\n{tail(output)}")
    return report


def record(prefix: Prefix, release: str, choice: Json) -> bool:
    """An empty choice takes the record away."""
    file = prefix.kernel_record(release)
    with prefix.lock(f"install-{prefix.arch}"):
        if read_record(file) == choice:
            return False
        if choice:
            prefix.claim(file)
            write_record(file, choice)
        else:
            prefix.discard(file)
    return True
