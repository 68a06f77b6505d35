"""Figures from log lines of the shapes that the vendor's manual shows."""

from __future__ import annotations

import re
import statistics
from typing import Callable, Iterable, NamedTuple, Optional

from fxstack._core.files import Json

_NUMBER = r"(-?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))"
_LOSS_STEPS = 10
_RATES = ("source_words", "target_words", "examples")


class Step(NamedTuple):
    number: int  # from 1
    seconds: float | None = None  # for one step
    loss: float | None = None
    span: int = 1  # `seconds` is the mean of so many steps, which end with this one
    source_words: float | None = None  # a second, of all ranks
    target_words: float | None = None
    examples: float | None = None


Reader = Callable[[str], Optional[Step]]


def _find(pattern: str, line: str) -> list[float]:
    """The numbers where the pattern has #."""
    found = re.search(pattern.replace("#", _NUMBER), line)
    return [float(text) for text in found.groups() if text] if found else []


def resnet_train(line: str) -> Step | None:
    """The Estimator counts from 0, and gives the first step no time."""
    found = _find(r"\bloss = #, step = #(?: \(# sec\))?", line)
    return Step(int(found[1]) + 1, found[2] if found[2:] else None, found[0]) if found else None


def resnet_infer(line: str) -> Step | None:
    found = _find(r"\bstep = # time = # \[sec\]", line)
    return Step(int(found[0]), found[1]) if found else None


def opennmt(line: str) -> Step | None:
    """Its rates are of all ranks. That of pairs is by our patch."""
    found = _find(r"\bStep = # ; steps/s = #, source words/s = #, target words/s = #", line)
    if not found:
        return None
    number, rate, source, target = found
    loss, pairs = (next(iter(_find(part, line)), None) for part in ("; Loss = #", "training pairs/s = #"))
    return Step(int(number), 1 / rate if rate else None, loss, 1, source, target, pairs)


def bert(batch: int) -> Reader:
    """`batch` is one rank's, and so is the rate in the line. The loss has a line of its own."""

    def read(line: str) -> Step | None:
        found = _find(r"\bTimeHistory: # seconds, # examples/second between steps # and #", line)
        if found:
            seconds, rate, first, last = found
            span = int(last - first)
            # Both have two decimals, so the greater is the more exact.
            return Step(int(last), batch / rate if rate > seconds else seconds / span, span=span)
        found = _find(r"\bTrain Step: #/\d+ +/ loss = #", line)
        return Step(int(found[0]), loss=found[1]) if found else None

    return read


def maskrcnn(line: str) -> Step | None:
    found = _find(r"\bStep # per-step time #s loss=#", line)
    return Step(int(found[0]), found[1], found[2]) if found else None


def steps(reader: Reader, lines: Iterable[str]) -> list[Step]:
    """Each step once. Of the lines that ranks, or two loggers, wrote for it, the mean is taken."""
    told: dict[int, list[Step]] = {}
    for step in filter(None, map(reader, lines)):
        told.setdefault(step.number, []).append(step)

    def merged(same: list[Step]) -> Step:
        def mean(name: str) -> float | None:
            known = [getattr(step, name) for step in same if getattr(step, name) is not None]
            return statistics.fmean(known) if known else None

        span = max(step.span for step in same)
        return Step(same[0].number, mean("seconds"), mean("loss"), span, *map(mean, _RATES))

    return [merged(told[number]) for number in sorted(told)]


def speed(logged: list[Step], examples_per_step: int, warmup: int) -> Json:
    """Rates are of all ranks, as `examples_per_step` is. A span that touches the warm-up is dropped whole."""
    start = logged[0].number - logged[0].span + warmup if logged else 0
    timed = [step for step in logged if step.seconds and step.number - step.span >= start]
    times = [step.seconds for step in timed for _ in range(step.span) if step.seconds]
    figures: Json = {
        "timed_steps": len(times),
        "seconds_per_step": statistics.median(times) if times else None,
        "examples_per_second": examples_per_step * len(times) / sum(times) if times else None,
    }
    if any(step.source_words is not None for step in logged):  # a batch is of tokens then, so all is counted
        for name in _RATES:
            rates = [getattr(step, name) for step in timed if getattr(step, name) is not None]
            count = sum(rate * seconds for rate, seconds in zip(rates, times))
            figures[f"{name}_per_second"] = count / sum(times) if rates else None
            figures[f"max_{name}_per_second"] = max(rates, default=None)
    return figures


def ends(losses: list[float]) -> list[float]:
    """All that `fall` needs of them, however many follow."""
    return losses[:_LOSS_STEPS] + losses[_LOSS_STEPS:][-_LOSS_STEPS:]


def fall(losses: list[float]) -> Json:
    return {
        "first_loss": statistics.fmean(losses[:_LOSS_STEPS]) if losses else None,
        "last_loss": statistics.fmean(losses[-_LOSS_STEPS:]) if losses else None,
    }
