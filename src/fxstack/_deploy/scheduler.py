"""The site's scheduler settings, checked, and what each job asks of the scheduler."""

from __future__ import annotations

import re

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._deploy.records import Scheduler

_FACTS_SECONDS = 600
START_SECONDS = 120  # for a job to start and end, beyond its work's own timeout
# With these, fxstack would lose sight of its job, or the job would not be what was asked for.
_OURS = {
    "slurm": "-a --array -D --chdir -e --error -M --clusters -N --nodes -o --output -t --time -W --wait "
    "--test-only --wrap",
    "pjm": "--bulk --interact --step --spath -w -z",
}


def check(settings: Json) -> None:
    variable = "executor" if settings["executor"] != "ssh" else "train_executor"
    executor = settings[variable]
    time_limit(settings["scheduler_time_limit"])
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
            f"With fxstack_{variable}: {executor} the scheduler picks the nodes. "
            "Set fxstack_train_nodes in place of fxstack_train_hosts."
        )


def time_limit(text: str) -> int:
    """In seconds, which is also what YAML makes of an unquoted 4:00:00."""
    seconds = 0
    if re.fullmatch(r"[0-9]{1,8}(:[0-5][0-9]:[0-5][0-9])?", text):
        for part in text.split(":"):
            seconds = seconds * 60 + int(part)
    if seconds < 60:
        raise BadInputError(
            f"fxstack_scheduler_time_limit is {text!r}. Give a minute or more, as H:MM:SS or in seconds."
        )
    return seconds


def job_for(settings: Scheduler, title: str, arguments: Json, first: bool) -> Json:
    """Short work first asks for little time, so that it fits into gaps in the schedule."""
    seconds = time_limit(settings["time_limit"])
    if "timeout" in arguments:
        seconds = min(seconds, arguments["timeout"] + START_SECONDS)
    elif title == "probe" and first:
        seconds = min(seconds, _FACTS_SECONDS)
    shape = dict(word.split("=", 1) for word in arguments.get("launch", []))
    return {
        "seconds": seconds,
        "nodes": int(shape.get("--nodes", 1)),
        "ranks_per_node": int(shape.get("--ranks-per-node", 1)),
        "queue": settings["queue"],
        "account": settings["account"],
        "options": settings["options"],
    }
