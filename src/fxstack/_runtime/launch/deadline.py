"""When the ranks must be told to stop, so that they can save before the time is up."""

from __future__ import annotations

import math
import time
from typing import Callable

from fxstack._core.errors import BadInputError
from fxstack._runtime.launch.request import GRACE_SECONDS, Request

_MARGIN_SECONDS = 10  # for the launcher to clear up, once the ranks have gone


def reserve(grace: int | None, limit: float) -> tuple[float, float]:
    """The grace in a job with `limit` seconds left, and how long before that limit it begins."""
    margin = min(_MARGIN_SECONDS, limit / 20)
    if grace is None:  # a short job keeps most of its time
        shortened = min(GRACE_SECONDS, limit / 5)
        return shortened, shortened + margin
    if grace + margin >= limit:
        raise BadInputError(
            f"--grace is {grace} seconds, but the job has only {limit:.0f}. Lower it, or ask for more time."
        )
    return grace, grace + margin


class Deadline:
    def __init__(self, request: Request, seconds_left: Callable[[], float]) -> None:
        self._seconds, self._seconds_left = request.seconds, seconds_left
        left = max(seconds_left(), 0)
        self.grace, self._reserve = reserve(request.grace, left)
        self._own = time.monotonic() + (request.seconds or math.inf)
        self._schedulers = time.monotonic() + left - self._reserve
        self._reached = ""

    def reached(self) -> str:
        """Which limit, as a sentence; "" while there is time."""
        if not self._reached and time.monotonic() > self._own:
            self._reached = f"The job reached its time limit of {self._seconds} seconds."
        if not self._reached and time.monotonic() > self._schedulers:
            left = self._seconds_left()  # an admin may have extended the job
            self._schedulers = time.monotonic() + left - self._reserve
            if left < self._reserve + 2:  # schedulers count whole seconds
                self._reached = (
                    f"The job reached its time limit, {self._reserve:.0f} seconds before the scheduler's."
                )
        return self._reached
