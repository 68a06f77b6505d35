"""What a check reports: a problem, and its fix."""

from typing import NamedTuple


class Finding(NamedTuple):
    level: str  # error: unsafe, stops the run; warning: unusual
    id: str
    finding: str
    fix: str


def error(check: str, finding: str, fix: str) -> Finding:
    return Finding("error", check, finding, fix)


def warning(check: str, finding: str, fix: str) -> Finding:
    return Finding("warning", check, finding, fix)
