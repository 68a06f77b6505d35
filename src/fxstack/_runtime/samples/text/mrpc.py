"""Pairs of sentences that mean the same or do not, in MRPC's layout."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples import garden, order
from fxstack._runtime.samples.job import Input
from fxstack._runtime.samples.text import ding, wordpiece
from fxstack._runtime.samples.text.files import read_lines, write_lines

_HEADER = "Quality\t#1 ID\t#2 ID\t#1 String\t#2 String"
_HELD_OUT = 192


class Pair(NamedTuple):
    label: int
    first_id: str
    second_id: str
    first: str
    second: str


class Pairs(NamedTuple):
    origin: str
    train: list[Pair]
    dev: list[Pair]


def read(data: str | None, deployed: Path) -> Pairs:
    """GLUE's train.tsv and dev.tsv, or the two downloads that those are made from."""
    if not data:
        pairs = derive(ding.read(deployed))
        return Pairs(ding.NAME, pairs[_HELD_OUT:], pairs[:_HELD_OUT])
    folder = Path(data)
    whole, ids = folder / "msr_paraphrase_train.txt", folder / "mrpc_dev_ids.tsv"
    if (folder / "train.tsv").exists() or not whole.exists():
        return Pairs("folder", _read_file(folder / "train.tsv"), _read_file(folder / "dev.tsv"))
    held_out, pairs = {tuple(line.split()) for line in read_lines(ids)}, _read_file(whole)
    train, dev = ([pair for pair in pairs if (pair[1:3] in held_out) == held] for held in (False, True))
    if not (train and dev):
        raise BadInputError(f"{ids} names {'all' if dev else 'none'} of {whole.name}'s pairs. Get it again.")
    return Pairs("folder", train, dev)


def _read_file(path: Path) -> list[Pair]:
    pairs = []
    for number, line in enumerate(read_lines(path), 1):
        fields = [field.strip() for field in line.split("\t")]  # quotes are text here, so no csv
        if len(fields) == 5 and fields[0] in ("0", "1") and all(fields[3:]):
            pairs.append(Pair(int(fields[0]), *fields[1:]))
        elif any(fields) and (number, fields[0]) != (1, "Quality"):
            raise BadInputError(
                f"{path}, line {number}: expected 0 or 1, two IDs and two sentences, with tabs between them."
            )
    if not pairs:
        raise BadInputError(f"{path} has no pairs. Correct --data.")
    return pairs


def derive(entries: list[ding.Entry]) -> list[Pair]:
    """Labels by a rule: 1 for two translations of one German sentence, 0 for those of two in one entry.

    Half are of each kind, and no sentence is in two pairs.
    """
    same, different = [], []
    for entry in entries:
        same += [(each.english[0], each.english[1]) for each in entry if len(each.english) > 1]
        single = [each.english[0] for each in entry if len(each.english) == 1]
        different += list(zip(single[::2], single[1::2]))
    both = zip(order.shuffled(different, "different"), order.shuffled(same, "same"))
    labelled = [(label, texts) for two in both for label, texts in enumerate(two)]
    return [Pair(label, str(2 * n), str(2 * n + 1), *texts) for n, (label, texts) in enumerate(labelled)]


def write(pairs: Pairs, folder: Path) -> None:
    for name, part in (("train", pairs.train), ("dev", pairs.dev)):
        write_lines(folder / f"{name}.tsv", [_HEADER, *("\t".join(map(str, pair)) for pair in part)])


def chosen(values: Json, deployed: Path, ranks: int) -> tuple[Pairs, int]:
    """The pairs that a job takes, and the steps of one pass over them."""
    pairs = read(values["data"], deployed)
    pairs = pairs._replace(train=pairs.train[: values["examples"]])
    per_epoch = len(pairs.train) // (values["batch"] * ranks)
    if not per_epoch:
        raise BadInputError(
            f"A step takes {ranks} x {values['batch']} pairs, but there are {len(pairs.train)}. "
            "Lower --batch, or give more --examples or --data."
        )
    return pairs, per_epoch


def load(values: Json, deployed: Path, ranks: int) -> Input:
    garden.folder()
    pairs, per_epoch = chosen(values, deployed, ranks)
    content = (pairs, wordpiece.tokenizer(deployed), wordpiece.first_weights(values, deployed))
    return Input(content, values["steps"] or per_epoch, per_epoch)
