"""Who is measured with whom. Four partners tell a bad node from a bad link, however many nodes there are."""

from __future__ import annotations

from typing import Collection, Tuple

Pair = Tuple[int, int]
MOST = 4


def rounds(nodes: int) -> list[list[Pair]]:
    """Evenly spaced rounds of a round-robin tournament, so that near and far nodes meet.

    No node is twice in a round, and no pair is in two.
    """
    last = nodes - 1 + nodes % 2  # of an odd number, the one who would meet this node sits out
    count, made = min(MOST, last), []
    for step in range(count):
        partners = ((one, (step * last // count - one) % last) for one in range(last))
        pairs = ((one, last if other == one else other) for one, other in partners)
        made.append([(one, other) for one, other in pairs if one < other < nodes])
    return made


def pairs(nodes: int) -> list[Pair]:
    return [pair for each in rounds(nodes) for pair in each]


def as_mask(nodes: int, chosen: Collection[Pair]) -> str:
    """A bit for each pair, since a list of thousands would not fit on a command line."""
    return format(sum(1 << bit for bit, pair in enumerate(pairs(nodes)) if pair in chosen), "x")


def in_mask(nodes: int, mask: str) -> list[list[Pair]]:
    """The rounds with only those pairs, and none that is then empty."""
    bits = int(mask, 16)
    chosen = {pair for bit, pair in enumerate(pairs(nodes)) if bits >> bit & 1}
    return list(filter(None, ([pair for pair in each if pair in chosen] for each in rounds(nodes))))
