"""From the ranks' records of waiting: whether the job has stalled, on whom, and where its time went."""

from __future__ import annotations

import math
import statistics

from fxstack._runtime.launch.waiting import Record

_NOTICE_SECONDS = 300
_WORTH_NAMING = 0.02  # of the time


def report_period(timeout: int) -> float:
    return min(max(timeout / 20, 0.25), 30) if timeout else math.inf


class Stalls:
    """A stall is time in which some rank waits in a collective and no rank completes one."""

    def __init__(self, timeout: int) -> None:
        self._timeout, self._period = timeout, report_period(timeout)
        self._records: dict[int, Record] = {}
        self._waiting: dict[int, float] = {}  # the ranks that wait, with when each last said so
        self._clock = self.seconds = 0.0
        self._noticed: list[int] = []
        self._is_new = True

    def note(self, rank: int, record: Record) -> None:
        before, self._records[rank] = self._records.get(rank), record
        if not before or before.completed != record.completed:
            self.seconds, self._is_new = 0.0, True
        self._waiting.pop(rank, None)
        if record.waiting:
            self._waiting[rank] = self._clock

    def advance(self, seconds: float) -> None:
        """A longer gap means that the job was suspended, and that is no rank's fault."""
        self._clock += min(seconds, 1)
        self.seconds = self.seconds + min(seconds, 1) if self._waiting else 0.0

    @property
    def is_over_time(self) -> bool:
        return 0 < self._timeout <= self.seconds

    def deserves_notice(self, ranks: list[int]) -> bool:
        """Halfway to the timeout or sooner, and not again for a rank that is slow at each checkpoint."""
        if not self._is_new or not 0 < min(self._timeout / 2, _NOTICE_SECONDS) <= self.seconds:
            return False
        self._is_new = False
        before, self._noticed = self._noticed, self.missing(ranks) or [-1]
        return self._noticed != before

    def missing(self, ranks: list[int]) -> list[int]:
        """Those that do not wait, or whose node has gone silent."""
        return [
            rank for rank in ranks if self._waiting.get(rank, -math.inf) < self._clock - 3 * self._period - 1
        ]

    def time_spent(self, hosts: dict[int, str]) -> str:
        """One line, or "" for a job that had no collectives to speak of."""
        records = {rank: record for rank, record in self._records.items() if record.measured >= 1}
        if len(records) < 2:
            return ""
        shares = {rank: record.waited / record.measured for rank, record in records.items()}
        mean, slowest = statistics.mean(shares.values()), min(shares, key=lambda rank: shares[rank])
        seconds = max(record.measured for record in records.values())
        line = f"In {seconds:.0f} s, the ranks computed for {1 - mean:.0%} and waited for {mean:.0%}"
        if mean - shares[slowest] < _WORTH_NAMING:
            return f"{line}, all about alike."
        return f"{line}, most for rank {slowest} on {hosts[slowest]}, which waited {shares[slowest]:.0%}."
