"""What Slurm and PJM say of a job, in common terms."""

from typing import NamedTuple

QUEUED, RUNNING, ENDED = "queued", "running", "ended"
STUCK = "stuck"  # in the queue, and will never start
UNKNOWN = "unknown"  # the scheduler does not answer

# Why the scheduler ended a job.
TIME, PREEMPTED, CANCELLED, MEMORY, NODE = "time", "preempted", "cancelled", "memory", "node"
REJECTED, DISK = "rejected", "disk"


class Status(NamedTuple):
    phase: str
    cause: str = ""
    detail: str = ""  # in the scheduler's own words
