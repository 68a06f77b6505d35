"""The site's scheduler settings, checked, and what each step asks of the scheduler."""

from __future__ import annotations

import re

from fxstack._errors import BadInputError
from fxstack._files import Json

_PROBE_SECONDS = 600
_START_SECONDS = 120  # for a job to start and end, beyond its step's own timeout
# With these, fxstack would lose sight of its job, or the job would not be what was asked for.
_OURS = {
    "slurm": "-a --array -D --chdir -e --error -M --clusters -N --nodes -o --output -t --time -W --wait "
    "--test-only --wrap",
    "pjm": "--bulk --interact --step --spath -w -z",
}


def check(settings: Json) -> None:
    executor = settings["executor"]
    time_limit(settings)
    for name in ("scheduler_queue", "scheduler_account"):
        # pjsub would read a comma as the start of another resource.
        if re.search(r"^-|[\x00-\x1f]" + ("|[,=]" if executor == "pjm" else ""), settings[name]):
            raise BadInputError(
                f"fxstack_{name} is {settings[name]!r}. Give one name; the rest goes in "
                "fxstack_scheduler_options."
            )
    for word in settings["scheduler_options"]:
        option = word.partition("=")[0] if word.startswith("--") else word[:2]
        if option in _OURS[executor].split():
            raise BadInputError(
                f"fxstack_scheduler_options has {word}, but fxstack decides that. Take it out; for time and "
                "size, set fxstack_scheduler_time_limit and fxstack_train_nodes."
            )
        if re.search(r"^$|^--?[\w-]+\s|\x00", word):
            raise BadInputError(
                f"fxstack_scheduler_options has {word!r}. Each item is one argument: write [-x, NAME=VALUE]."
            )
    for name in ("scheduler_max_jobs", "train_nodes"):
        if settings[name] < 1:
            raise BadInputError(f"fxstack_{name} is {settings[name]}. Give 1 or more.")
    if settings["train_hosts"]:
        raise BadInputError(
            f"With fxstack_executor: {executor} the scheduler picks the nodes. "
            "Set fxstack_train_nodes in place of fxstack_train_hosts."
        )


def time_limit(settings: Json) -> int:
    """In seconds, which is also what YAML makes of an unquoted 4:00:00."""
    text = settings["scheduler_time_limit"]
    seconds = 0
    if re.fullmatch(r"[0-9]{1,8}(:[0-5][0-9]:[0-5][0-9])?", text):
        for part in text.split(":"):
            seconds = seconds * 60 + int(part)
    if seconds < 60:
        raise BadInputError(
            f"fxstack_scheduler_time_limit is {text!r}. Give a minute or more, as H:MM:SS or in seconds."
        )
    return seconds


def job_for(settings: Json, step: str, arguments: Json, first: bool) -> Json:
    """Short steps first ask for little time, so that they fit into gaps in the schedule."""
    seconds, shape = time_limit(settings), {}
    if step in ("jobs.sample", "acceptance.measure"):
        shape = dict(word.split("=", 1) for word in arguments["launch"])
        seconds = min(seconds, arguments.get("timeout", seconds) + _START_SECONDS)
    elif step == "kernels.doctor":
        seconds = min(seconds, arguments["timeout"] + _START_SECONDS)
    elif step == "batch_job.survey" and first:
        seconds = min(seconds, _PROBE_SECONDS)
    return {
        "seconds": seconds,
        "nodes": int(shape.get("--nodes", 1)),
        "ranks_per_node": int(shape.get("--ranks-per-node", 1)),
        **{name: settings[f"scheduler_{name}"] for name in ("queue", "account", "options")},
    }
