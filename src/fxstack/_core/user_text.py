"""Text as people type and save it."""

import json
import re
import unicodedata
from pathlib import Path

from fxstack._core.errors import BadInputError

MAX_BYTES = 1 << 20
ILLEGIBLE = "\ufffd"
# What a Japanese input method gives for the keys , - [ and ], beyond their full-width forms.
_KEYS = str.maketrans("\u3001\u30fc\u2212\u300c\u300d", ",--[]")


def read(file: Path, most: int = MAX_BYTES) -> str:
    """A Unicode file, with plain line ends. Other bytes become ILLEGIBLE, which is harmless in a comment."""
    try:
        with file.open("rb") as stream:
            data = stream.read(most + 1)  # a pipe or a device tells no size
    except OSError as error:
        raise BadInputError(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > most:
        raise BadInputError(f"{file} is larger than {most >> 20} MiB. Check that it is the right file.")
    text = data.decode(json.detect_encoding(data), "replace")
    if "\0" in text:
        raise BadInputError(f"{file} is not plain text. Save it as UTF-8.")
    # Some pairs of Shift JIS bytes are the UTF-8 of a control character.
    return re.sub("[\x80-\x9f]", ILLEGIBLE, re.sub("\r\n?", "\n", text))


def narrow(text: str) -> str:
    """The ASCII that was meant by full-width characters. Text that has no such form stays as it is."""
    meant = unicodedata.normalize("NFKC", text).translate(_KEYS)
    return meant if meant.isascii() else text


def is_legible(text: str) -> bool:
    return text.isprintable() and ILLEGIBLE not in text
