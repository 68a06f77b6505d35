"""Plain text as in BERT's sample_text.txt, made into masked pairs of passages."""

from __future__ import annotations

import itertools
import math
import random
from pathlib import Path
from typing import Iterator, List, NamedTuple

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples import garden, order
from fxstack._runtime.samples.job import Input
from fxstack._runtime.samples.text import ding, wordpiece
from fxstack._runtime.samples.text.files import read_lines, write_lines

_MASKED = 0.15
_Sentences = List[List[int]]


class Text(NamedTuple):
    origin: str
    documents: list[list[str]]


def read(data: str | None, deployed: Path) -> Text:
    """A sentence on each line, and an empty line between documents. Of Ding, an entry is a document."""
    if not data:
        entries = ([each for sentence in entry for each in sentence.english] for entry in ding.read(deployed))
        return Text(ding.NAME, [entry for entry in entries if len(entry) > 1])
    paths = sorted(Path(data).glob("*.txt")) if Path(data).is_dir() else [Path(data)]
    documents = [
        list(lines)
        for path in paths
        for filled, lines in itertools.groupby(map(str.strip, read_lines(path)), bool)
        if filled
    ]
    _require_pairs(list(map(len, documents)), data)
    return Text("folder", documents)


def _require_pairs(sentences: list[int], data: str) -> None:
    if len(sentences) < 2 or max(sentences) < 2:
        raise BadInputError(
            f"{data} needs two documents or more, and one with two sentences. Give a file, or a folder of "
            "*.txt, with a sentence on each line and an empty line between documents."
        )


def write(text: Text, path: Path) -> None:
    write_lines(path, (line for document in text.documents for line in (*document, "")))


class Examples:
    """Each passage gives one example in an epoch, paired and masked anew."""

    def __init__(self, text: Text, tokenizer: wordpiece.Tokenizer, length: int) -> None:
        self.origin, self.tokenizer, self._length = text.origin, tokenizer, length
        encoded = (list(filter(None, map(tokenizer.encode, document))) for document in text.documents)
        self._documents = list(filter(None, encoded))
        _require_pairs(list(map(len, self._documents)), "The text")  # some may have been invisible
        self.passages = [
            (number, passage) for number, each in enumerate(self._documents) for passage in self._cut(each)
        ]

    def _cut(self, document: _Sentences) -> Iterator[_Sentences]:
        """Into passages that fill an example, of two sentences or more."""
        passage: _Sentences = []
        for left, sentence in zip(range(len(document) - 1, -1, -1), document):
            passage.append(sentence)
            full = sum(map(len, passage)) >= self._length - 3
            if len(passage) > 1 and (left == 0 or (full and left > 1)):
                yield passage
                passage = []

    def in_epoch(self, step_takes: int) -> int:
        """A text that is shorter than a step is repeated, as the vendor repeats sample_text.txt."""
        return len(self.passages) * math.ceil(step_takes / len(self.passages))

    def batches(self, batch: int, seed: int, rank: int, ranks: int, step: int) -> Iterator[list[Json]]:
        def epoch(number: int) -> list[tuple[int, int]]:
            return [(number, i) for i in order.shuffled(range(self.in_epoch(batch * ranks)), seed, number)]

        for share in order.deal(epoch, batch, rank, ranks, step):
            yield [self.example(index, order.generator(seed, number, index)) for number, index in share]

    def example(self, index: int, chance: random.Random) -> Json:
        number, passage = self.passages[index % len(self.passages)]
        cut, unrelated = chance.randrange(1, len(passage)), chance.random() < 0.5
        second = passage[cut:]
        if unrelated:
            count = len(self._documents)
            other = self._documents[(number + chance.randrange(1, count)) % count]
            start = chance.randrange(max(1, len(other) - len(second) + 1))
            second = other[start : start + len(second)]  # as many, or its length would give it away
        first, following = ([piece for each in part for piece in each] for part in (passage[:cut], second))
        inputs = self.tokenizer.pair(first, following, self._length)
        return {**inputs, **self._mask(inputs, chance), "next_sentence_labels": int(unrelated)}

    def _mask(self, inputs: Json, chance: random.Random) -> Json:
        """Of the chosen pieces, 80% become [MASK], 10% another piece, and 10% stay."""
        ids, used, marks = list(inputs["input_word_ids"]), sum(inputs["input_mask"]), self.tokenizer.ids
        places = [place for place in range(1, used) if ids[place] != marks["[SEP]"]]
        chosen = sorted(chance.sample(places, max(1, round(used * _MASKED))))
        answers = [ids[place] for place in chosen]
        for place in chosen:
            draw = chance.random()
            if draw < 0.9:
                ids[place] = marks["[MASK]"] if draw < 0.8 else chance.randrange(self.tokenizer.size)
        most = math.ceil(self._length * _MASKED)  # 20 of 128
        return {
            "input_word_ids": ids,
            "masked_lm_positions": wordpiece.padded(chosen, most),
            "masked_lm_ids": wordpiece.padded(answers, most),
            "masked_lm_weights": wordpiece.padded([1] * len(chosen), most),
        }


def load(values: Json, deployed: Path, ranks: int) -> Input:
    garden.folder()
    examples = Examples(read(values["data"], deployed), wordpiece.tokenizer(deployed), values["length"])
    weights, step_takes = wordpiece.first_weights(values, deployed), values["batch"] * ranks
    return Input((examples, weights), values["steps"], examples.in_epoch(step_takes) // step_takes)
