"""The few lines of a failed source build that are worth sending in with a report."""

import re
from typing import Dict

START, END = "--- To report this failure, send these lines ---", "--- End of the report ---"
# As compilers, linkers, bazel, CMake, Python and the kernel word it.
_ERROR = re.compile(r"\berror:|^ERROR\b|\bError( at |:)|\wError:|undefined (reference|symbol)|\bKilled\b")
_MOST_LINES, _MOST_CHARACTERS = 8, 300


def compose(facts: Dict[str, str], log: str, places: Dict[str, str]) -> str:
    """The first errors are the cause; the last ones only say who gave up. `places` are paths to hide."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    chosen = list(dict.fromkeys(filter(_ERROR.search, lines)))[:_MOST_LINES] or lines[-_MOST_LINES:]
    text = "\n".join([*(f"{name}: {value}" for name, value in facts.items()), *chosen])
    for path in sorted((path for path in places if len(path) > 1), key=len, reverse=True):
        text = text.replace(path, places[path])
    text = re.sub(r"://[^/\s]*@", "://", text)  # a proxy's or an index's login
    return "\n".join([START, *(line[:_MOST_CHARACTERS] for line in text.splitlines()), END])


def find(log: str) -> str:
    """The first report in a log of Spack's, or ""."""
    found = re.search(f"(?s){START}.*?{END}", log)
    return found.group() if found else ""
