"""What to run: which samples, with which parameters, in which layouts."""

from __future__ import annotations

import os
import re
from typing import Iterable, NamedTuple, Sequence

from fxstack._core.errors import BadInputError, suggest
from fxstack._core.files import Json
from fxstack._runtime.accept import network
from fxstack._runtime.samples import job
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._runtime.samples.parameters import FOLDER

VENDOR_SAMPLES = ("resnet50", "opennmt", "bert-pretrain", "bert-finetune", "maskrcnn")
# A job on Fugaku can rely on 23.2 GiB, and four ResNet ranks at the vendor's batch of 61 take 24.4.
_BATCH_THAT_FITS = 48
_NOT_SETTABLE = {
    "output": "a run that resumes from a checkpoint times nothing",
    "size": "all samples take the one size that is asked for",
}


class Layout(NamedTuple):
    ranks: int  # on each node
    cores: int  # of each rank
    nodes: int = 1

    def __str__(self) -> str:
        return f"{self.nodes}x" * (self.nodes > 1) + f"{self.ranks}x{self.cores}"

    @classmethod
    def parse(cls, text: str) -> Layout | None:
        words = re.split(r"\s*[xX\u00d7]\s*", text.strip())
        if len(words) not in (2, 3) or not all(re.fullmatch(r"[1-9][0-9]{0,5}", word) for word in words):
            return None
        *nodes, ranks, cores = map(int, words)
        return cls(ranks, cores, *nodes)

    @classmethod
    def nodes_in(cls, text: str) -> int:
        return (cls.parse(text) or cls(1, 1)).nodes


class Plan(NamedTuple):
    samples: dict[str, dict[str, str]]  # the parameters that each was given
    layouts: list[Layout]  # empty: the vendor's, or what fits
    network: bool = False

    def layouts_of(self, sample: str, cores: int) -> list[Layout]:
        """One rank by itself, then as many as fill an A64FX."""
        ranks, width = (4, 12) if sample == "resnet50" else (2, 24)
        ranks = min(ranks, cores)
        width = min(width, cores // ranks)
        return self.layouts or sorted({Layout(1, width), Layout(ranks, width)})

    def flags(self, sample: str, hardware: str = "", ranks: int = 1) -> list[str]:
        """`ranks` are those of one node."""
        values = self.samples[sample]
        crowded = (sample, values["size"], hardware, ranks) == ("resnet50", "full", "FX1000", 4)
        if crowded and not job.runs_upstream(SAMPLES[sample]):  # the vendor's build is held to its own batch
            values = {"batch": str(_BATCH_THAT_FITS), **values}
        return [f"--{name.replace('_', '-')}={text}" for name, text in values.items()]

    def as_settings(self, samples: list[str]) -> list[str]:
        given = [(sample, *pair) for sample in samples for pair in self.samples[sample].items()]
        return [f"--set={sample}.{name}={text}" for sample, name, text in given if name != "size"]


def make(samples: Sequence[str], size: str, settings: Iterable[str], layouts: Iterable[str]) -> Plan:
    """`settings` are SAMPLE.NAME=VALUE, or NAME=VALUE for every sample that has the parameter."""
    known, names = [*SAMPLES, network.NAME], samples or (*VENDOR_SAMPLES, network.NAME)
    for name in names:
        if name not in known:
            raise BadInputError(
                f"{name} is not a sample that can be timed. {suggest(name, known)} "
                f"There are {', '.join(known)}."
            )
    values: dict[str, Json] = {name: {"size": size} for name in names if name != network.NAME}
    for setting in sorted(settings, key=lambda text: "." in text.partition("=")[0]):  # a sample's own win
        _apply(setting, values)
    return Plan(values, sorted(set(map(_layout, layouts))), network.NAME in names)


def _layout(text: str) -> Layout:
    layout = Layout.parse(text)
    if not layout or layout.nodes > 1:
        raise BadInputError(f"{text!r} is not a layout. Give a node's ranks and each one's cores, as 4x12.")
    return layout


def _apply(setting: str, values: dict[str, Json]) -> None:
    key, equals, text = setting.partition("=")
    sample, _, name = key.strip().rpartition(".")
    name = name.replace("-", "_")
    if not equals or not name:
        raise BadInputError(f"{setting!r} sets nothing. Write it like maskrcnn.data=/data/coco or steps=50.")
    if sample and sample not in values:
        raise BadInputError(f"{key} is for {sample}, which is not to be run. {suggest(sample, values)}")
    if name in _NOT_SETTABLE:
        raise BadInputError(f"{key} cannot be set: {_NOT_SETTABLE[name]}. Leave it out.")
    offered = [(each, one) for each in ([sample] if sample else values) for one in SAMPLES[each].parameters]
    matching = [(each, parameter) for each, parameter in offered if parameter.name == name]
    if not matching:
        nearest = suggest(name, [parameter.name for _, parameter in offered])
        raise BadInputError(
            f"{name} is not a parameter of {sample or ', '.join(values) or network.NAME}. {nearest}"
        )
    for each, parameter in matching:
        value = parameter.kind.read(text, key)
        values[each][name] = os.path.abspath(value) if parameter.kind is FOLDER else text
