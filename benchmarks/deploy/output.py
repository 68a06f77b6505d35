"""Reads what ansible-playbook printed."""

from __future__ import annotations

import re


def changed_by(output: str, task: str) -> list[str]:
    """The hosts that the task with this whole name changed."""
    results = re.findall(rf"(?ms)^TASK \[\S+ : {re.escape(task)}\](.*?)^(?:TASK|PLAY) ", output)
    if len(results) != 1:
        raise SystemExit(f"Expected one task {task!r} in the playbook's output, but found {len(results)}.")
    return re.findall(r"(?m)^changed: \[(\w+)\]", results[0])


def require_unchanged(output: str, hosts: list[str]) -> None:
    recap = output.partition("\nPLAY RECAP ")[2]
    unchanged = re.findall(r"(?m)^(\w+) +: ok=\d+ +changed=0 ", recap)
    if sorted(unchanged) != sorted(hosts):
        raise SystemExit(f"Expected no change on each of {len(hosts)} hosts, but the recap is:{recap}")
