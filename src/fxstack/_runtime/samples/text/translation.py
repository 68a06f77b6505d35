"""Sentence pairs in toy-ende's layout, their vocabularies, and batches by length."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterable, List, NamedTuple, Tuple

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples import garden, order
from fxstack._runtime.samples.job import Input
from fxstack._runtime.samples.text import ding
from fxstack._runtime.samples.text.files import read_lines, write_lines

LONGEST = 100  # words; longer sentences are left out
SPECIAL = ("<blank>", "<s>", "</s>")  # OpenNMT's. Unknown words get the number after the vocabulary's last.
_SIDES = ("src", "tgt")
_HELD_OUT = 500
_WORD = re.compile(r"\w+(?:[-'\u2019]\w+)*|\S")

Pair = Tuple[List[str], List[str]]


class Corpus(NamedTuple):
    origin: str
    train: list[Pair]
    validation: list[Pair]


def read(data: str | None, deployed: Path) -> Corpus:
    if not data:
        sentences = [sentence for entry in ding.read(deployed) for sentence in entry]
        pairs = [(_WORD.findall(each.english[0]), _WORD.findall(each.german)) for each in sentences]
        pairs = order.shuffled(pairs, "held out")
        return Corpus(ding.NAME, pairs[_HELD_OUT:], pairs[:_HELD_OUT])
    folder = Path(data)
    train = _read_part(folder, "train")
    validated = any((folder / f"{side}-val.txt").exists() for side in _SIDES)
    return Corpus("folder", train, _read_part(folder, "val") if validated else [])


def _read_part(folder: Path, part: str) -> list[Pair]:
    paths = [folder / f"{side}-{part}.txt" for side in _SIDES]
    sides = [read_lines(path) for path in paths]
    (few, shorter), (many, longer) = sorted(zip(map(len, sides), paths))
    if few != many:
        raise BadInputError(
            f"{longer}, line {few + 1}: {shorter.name} has no such line ({few} against {many}). "
            "Both need one line for each pair."
        )
    pairs = [(source.split(), target.split()) for source, target in zip(*sides)]
    usable = [pair for pair in pairs if all(0 < len(side) <= LONGEST for side in pair)]
    if not usable:
        raise BadInputError(f"{paths[0]} and {paths[1].name} have no pair of 1 to {LONGEST} words. Add some.")
    return usable


def vocabulary(sentences: Iterable[list[str]], size: int) -> list[str]:
    """The most frequent words first. `size` includes the special ones."""
    counts = Counter(word for sentence in sentences for word in sentence if word not in SPECIAL)
    return [*SPECIAL, *(word for word, _ in counts.most_common(size - len(SPECIAL)))]


def write_vocabularies(corpus: Corpus, folder: Path, size: int) -> list[list[str]]:
    """src-vocab.txt and tgt-vocab.txt."""
    both = [vocabulary(sentences, size) for sentences in zip(*corpus.train)]
    for side, words in zip(_SIDES, both):
        write_lines(folder / f"{side}-vocab.txt", words)
    return both


def write(corpus: Corpus, folder: Path) -> None:
    for part, pairs in (("train", corpus.train), ("val", corpus.validation)):
        for side, sentences in zip(_SIDES, zip(*pairs)):
            write_lines(folder / f"{side}-{part}.txt", map(" ".join, sentences))


def batches(pairs: list[Pair], tokens: int, seed: int, epoch: int) -> list[list[Pair]]:
    """As OpenNMT with buckets of width 1: each batch as soon as it is full, and then what is left over."""
    full: list[list[Pair]] = []
    buckets: dict[int, list[Pair]] = defaultdict(list)
    for pair in order.shuffled(pairs, seed, epoch):
        length = max(len(pair[0]), len(pair[1]) + 1)  # with the target's <s>
        buckets[length].append(pair)
        if len(buckets[length]) >= tokens // length:
            full.append(buckets.pop(length))
    return full + list(buckets.values())


def load(values: Json, deployed: Path, ranks: int) -> Input:
    garden.folder("opennmt")
    corpus = read(values["data"], deployed)
    count = len(batches(corpus.train, values["batch"], 0, 0))
    if count < ranks:
        raise BadInputError(
            f"The {len(corpus.train)} pairs make {count} batches, too few for {ranks} ranks. "
            "Lower --batch, or give more --data."
        )
    return Input(corpus, values["steps"], count // ranks)
