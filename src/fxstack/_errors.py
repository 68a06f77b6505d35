"""Errors that reach users as a message, not a traceback. Runs on nodes: Python 3.6."""

import difflib
from typing import Iterable


class FxstackError(Exception):
    """Something failed. The message names the cause and the fix."""

    exit_status = 1


class BadInputError(FxstackError):
    """What the user typed or saved cannot be used."""

    exit_status = 2


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(name.lower(), list(by_lower_case), n=1, cutoff=0)
    return f"Did you mean {by_lower_case[nearest[0]]}?" if nearest else "There is none to choose from."
