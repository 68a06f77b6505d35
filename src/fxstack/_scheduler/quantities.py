"""Times and node counts, as users of Slurm and PJM write them."""

import re
from typing import NamedTuple, Optional

_NUMBER = r"[1-9][0-9]{0,5}"
_MODE, _FIXED = ":(?:torus|mesh|noncont)", ":strict(?:-io)?"
# Fujitsu's manual puts the two in either order.
_SHAPE = re.compile(f"({_NUMBER}(?:x{_NUMBER}){{0,2}})(?:{_MODE}(?:{_FIXED})?|{_FIXED}(?:{_MODE})?)?")
# Never a bare number: that is minutes to Slurm and seconds to PJM.
_TIMES = (
    r"()([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])",
    r"([0-9]{1,4})-([01]?[0-9]|2[0-3])(?::([0-5][0-9])(?::([0-5][0-9]))?)?",
    r"(?:([0-9]{1,4})d)?(?:([0-9]{1,5})h)?(?:([0-9]{1,7})m)?(?:([0-9]{1,9})s)?",
)


class Nodes(NamedTuple):
    total: int
    shape: str  # as pjsub takes it; "" for a plain number


def nodes_in(text: str) -> Optional[Nodes]:
    """Such as 12, or PJM's 2x3x2:torus."""
    if re.fullmatch("[0-9]{1,9}", text):
        return Nodes(int(text), "") if int(text) else None
    found = _SHAPE.fullmatch(text)
    if not found:
        return None
    total = 1
    for side in found.group(1).split("x"):
        total *= int(side)
    return Nodes(total, text)


def seconds_in(text: str) -> int:
    """Such as 1:30:00, 90m, or Slurm's 1-00:00:00. 0 if it is no time."""
    found = next(filter(None, (re.fullmatch(pattern, text) for pattern in _TIMES)), None)
    parts = found.groups() if found else ()
    return sum(int(part or 0) * unit for part, unit in zip(parts, (86400, 3600, 60, 1)))
