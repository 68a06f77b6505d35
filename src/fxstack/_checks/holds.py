"""The holds that many nodes have found, as one list of reasons for each release."""

from __future__ import annotations

from typing import Iterator, Mapping

from fxstack._node.release.holds import JOB, PIN, UNKNOWN_VENVS, VENV, Hold
from fxstack._scheduler import hostlist

_MOST = 8  # reasons for one release


def reasons(found: Mapping[str, Mapping[str, list[Hold]]]) -> dict[str, list[str]]:
    """`found` is by host, and then by release."""
    by_release: dict[str, dict[tuple[str, str, str], list[str]]] = {}
    for host, releases in found.items():
        for name, holds in releases.items():
            for hold in holds:
                key = (hold["kind"], hold["who"], hold["what"])
                by_release.setdefault(name, {}).setdefault(key, []).append(host)
    texts = {name: list(_in_words(holds)) for name, holds in sorted(by_release.items())}
    return {
        name: [*each[:_MOST], f"{len(each) - _MOST} more"] if len(each) > _MOST else each
        for name, each in texts.items()
    }


def _in_words(holds: Mapping[tuple[str, str, str], list[str]]) -> Iterator[str]:
    is_job_known = any(kind == JOB and who for kind, who, _ in holds)
    for (kind, who, what), hosts in sorted(holds.items()):
        if kind == JOB and who:
            yield f"a job of {who} on {hostlist.abbreviate(hosts)}"
        elif kind == JOB and not is_job_known:
            yield "a running job"
        elif kind == VENV:
            yield f"the venv {what} of {who}"
        elif kind == PIN:
            yield f"a pin by {who} ({what})"
        elif kind == UNKNOWN_VENVS:
            yield "any venv that users made on it, since it is too old to list them"
