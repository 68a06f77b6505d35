"""BERT's cased word pieces, and what both of its samples need from the site."""

from __future__ import annotations

import functools
import re
import string
import unicodedata
from pathlib import Path
from typing import Sequence

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples.text.files import deployed_file, read_lines

_LONGEST_WORD = 200
_CHINESE = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f]"
)


class Tokenizer:
    def __init__(self, pieces: Sequence[str]) -> None:
        self.ids = {piece: number for number, piece in enumerate(pieces)}
        self.size = len(pieces)
        self._word = functools.lru_cache(1 << 18)(self._split)

    def encode(self, text: str) -> list[int]:
        return [piece for word in "".join(map(_spaced, text)).split() for piece in self._word(word)]

    def _split(self, word: str) -> list[int]:
        """Always the longest piece that fits."""
        pieces, start = [], 0
        while start < len(word):
            ends = range(len(word), start, -1) if len(word) <= _LONGEST_WORD else ()
            mark = "##" if start else ""
            end = next((end for end in ends if mark + word[start:end] in self.ids), 0)
            if not end:
                return [self.ids["[UNK]"]]
            pieces.append(self.ids[mark + word[start:end]])
            start = end
        return pieces

    def pair(self, first: list[int], second: list[int], length: int) -> dict[str, list[int]]:
        """The encoder's inputs for `[CLS] first [SEP] second [SEP]`. The longer part is cut first."""
        room = length - 3
        first = first[: max(room - len(second), (room + 1) // 2)]
        second = second[: room - len(first)]
        ids = [self.ids["[CLS]"], *first, self.ids["[SEP]"], *second, self.ids["[SEP]"]]
        return {
            "input_word_ids": padded(ids, length),
            "input_mask": padded([1] * len(ids), length),
            "input_type_ids": padded([0] * (len(first) + 2) + [1] * (len(second) + 1), length),
        }


@functools.lru_cache(None)
def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    if character == "\ufffd" or (category in ("Cc", "Cf") and character not in "\t\n\r"):
        return ""
    alone = category.startswith("P") or character in string.punctuation or _CHINESE.match(character)
    return f" {character} " if alone else character


def padded(numbers: list[int], length: int) -> list[int]:
    return numbers + [0] * (length - len(numbers))


def vocabulary_file(deployed: Path) -> Path:
    return deployed_file(deployed, "bert-vocab")


def tokenizer(deployed: Path) -> Tokenizer:
    return Tokenizer(read_lines(vocabulary_file(deployed)))


def first_weights(values: Json, deployed: Path) -> Path | None:
    """The published weights, if they are to be used. Settles `auto`, so that the run's record says which."""
    full = values["size"] == "full"
    if values["weights"] == "auto":
        values["weights"] = "published" if full and (deployed / "bert-weights").exists() else "random"
    if values["weights"] == "random":
        return None
    if not full:
        raise BadInputError("The published weights do not fit --size small. Leave out one of the two.")
    return deployed_file(deployed, "bert-weights", ", or give --weights random")
