"""Reads what ansible-playbook printed."""

from __future__ import annotations

import re


def changed_by(output: str, task: str) -> list[str]:
    """The hosts that the task with this whole name changed."""
    results = re.findall(rf"(?ms)^TASK \[\S+ : {re.escape(task)}\](.*?)^(?:TASK|PLAY) ", output)
    if len(results) != 1:
        raise SystemExit(f"Expected one task {task!r} in the playbook's output, but found {len(results)}.")
    return re.findall(r"(?m)^changed: \[(\w+)\]", results[0])
