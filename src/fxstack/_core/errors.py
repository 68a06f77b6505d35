"""Errors that reach users as a message, not a traceback."""

import difflib
from typing import Iterable

_MOST_LISTED = 12


class FxstackError(Exception):
    """Something failed. The message names the cause and the fix."""

    exit_status = 1


class BadInputError(FxstackError):
    """What the user typed or saved cannot be used."""

    exit_status = 2


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers a valid name if one is close to `name`, or else lists them."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    start = name.lower().partition("_")[0] + "_"
    # A first word that all names have, such as fxstack_, makes none of them closer.
    shared = len(start) if all(lower.startswith(start) for lower in by_lower_case) else 0
    endings = {lower[shared:]: choice for lower, choice in by_lower_case.items()}
    close = difflib.get_close_matches(name.lower()[shared:], list(endings), n=1)
    if close:
        return f"Did you mean {endings[close[0]]}?"
    if not 0 < len(endings) <= _MOST_LISTED:
        return "No valid name is like it." if endings else "There is none to choose from."
    return f"Choose from: {', '.join(sorted(endings.values()))}."
