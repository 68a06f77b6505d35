"""What a run shows and measures. Standard output is kept for the result."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections import Counter, deque
from typing import Callable, Dict

from fxstack._core.files import Json

Metrics = Dict[str, float]
_LOSS_STEPS = 10  # one batch's loss is too noisy to tell whether it fell


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Meter:
    """Loss, accuracy and speed. `history` goes into checkpoints; times are of this process alone."""

    def __init__(self, examples_per_step: int, steps_per_epoch: int, warmup: int, history: Json) -> None:
        self._examples, self._warmup, self._epoch = examples_per_step, warmup, steps_per_epoch
        self._totals: Counter[str] = Counter()
        self._fastest: Metrics = {}
        self._first: list[Metrics] = history.get("first", [])
        self._last = deque(history.get("last", []), max(steps_per_epoch, _LOSS_STEPS))
        self._steps, self._seconds = 0, 0.0
        self._timed: list[float] = []

    @property
    def history(self) -> Json:
        return {"first": self._first, "last": list(self._last)}

    def add(self, seconds: float, metrics: Metrics, counts: Metrics | None = None) -> None:
        self._steps += 1
        if self._steps > self._warmup:  # the first steps trace the graph and choose kernels
            self._timed.append(seconds)
            self._seconds += seconds
            self._totals.update({"examples": self._examples, **(counts or {})})
            for name, count in (counts or {}).items():
                self._fastest[name] = max(self._fastest.get(name, 0), count / seconds)
        if len(self._first) < _LOSS_STEPS:
            self._first.append(metrics)
        self._last.append(metrics)

    def recent(self, steps: int = _LOSS_STEPS) -> Metrics:
        last = list(self._last)[-steps:]
        return {name: statistics.fmean(metrics[name] for metrics in last) for name in last[0]}

    @property
    def examples_per_second(self) -> float | None:
        return self._totals["examples"] / self._seconds if self._timed else None

    def figures(self) -> Json:
        return {
            "first_loss": statistics.fmean(metrics["loss"] for metrics in self._first),
            "last_loss": self.recent()["loss"],
            **{f"train_{name}": mean for name, mean in self.recent(self._epoch).items() if name != "loss"},
            **self.speed(),
        }

    def speed(self) -> Json:
        return {
            "timed_steps": len(self._timed),
            "seconds_per_step": statistics.median(self._timed) if self._timed else None,
            "examples_per_second": self.examples_per_second,
            **{f"{name}_per_second": total / self._seconds for name, total in self._totals.items()},
            **{f"max_{name}_per_second": rate for name, rate in self._fastest.items()},
        }


class Progress:
    """One line that is redrawn on a terminal. In a log, a line for each tenth, or each half minute."""

    def __init__(self, run: str, steps: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._run, self._steps, self._clock = run, steps, clock
        self._terminal, self._shown_at, self._line_is_open = sys.stderr.isatty(), clock(), False

    def show(self, step: int, meter: Meter) -> None:
        ends_a_tenth = step * 10 // self._steps > (step - 1) * 10 // self._steps
        if not ends_a_tenth and self._clock() - self._shown_at < (0.2 if self._terminal else 30):
            return
        self._shown_at = self._clock()
        parts = [f"{self._run}: step {step}/{self._steps}"]
        parts += [f"{name} {mean:.4f}" for name, mean in meter.recent().items()]
        if meter.examples_per_second:
            parts.append(f"{meter.examples_per_second:.1f} examples/s")
        if self._terminal:
            print("\r" + "  ".join(parts) + "\x1b[K", end="", file=sys.stderr, flush=True)
            self._line_is_open = True
        else:
            say("  ".join(parts))

    def close(self) -> None:
        if self._line_is_open:
            say("")


def report(result: Json) -> str:
    """The result as text, with the runs side by side. Without runs, its parameters as a file for --config."""
    if "runs" not in result:
        given = {name: value for name, value in result["parameters"].items() if value is not None}
        return "\n".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in given.items())

    def cell(value: object) -> str:
        return "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)

    runs = result["runs"]
    lines = [f"{key}: {result[key]}" for key in ("sample", "release", "ranks", "hosts", "backend")]
    names = {name: None for run in runs.values() for name in run if name not in ("weights_sha256", "model")}
    rows = [["", *runs], *([name, *(cell(run.get(name)) for run in runs.values())] for name in names)]
    width = max(20, *map(len, names))
    lines += [row[0].ljust(width) + "".join(text.rjust(13) for text in row[1:]) for row in rows]
    return "\n".join(lines + [f"model: {run['model']}" for run in runs.values() if run.get("model")])
