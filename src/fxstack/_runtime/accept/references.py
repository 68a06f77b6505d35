"""Reference files: the manual's figures, and a site's baseline. Both have the one format."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from fxstack._core.errors import BadInputError, suggest
from fxstack._core.files import Json
from fxstack._runtime.accept.plan import Layout
from fxstack._runtime.samples import parameters
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._stacks import yaml_file

FORMAT = 1
TOLERANCE = 0.2  # the manual's
MANUAL = Path(__file__).with_name("manual_figures.yml")
# What the manual has its readers look at. Of any other run, its examples_per_second is judged.
_FIGURES = {
    "resnet50": ("train.seconds_per_step", "infer.seconds_per_step"),
    "opennmt": ("train.max_source_words_per_second",),
    "maskrcnn": ("train.seconds_per_step",),
}
_INCIDENTAL = ("checkpoint_every", "min_accuracy", "seed", "weights")  # to speed; and so are folders
_NUMBER = r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"


class Reference(NamedTuple):
    hardware: str
    stack: str
    sample: str
    layout: str
    parameters: Json  # all that bear on speed
    data: str  # "": any
    figures: dict[str, float]
    note: str = ""

    def differences(self, other: Reference) -> list[str]:
        """Why this says nothing of `other`, a run of the same sample."""
        ours, theirs = ({**each._asdict(), **each.parameters} for each in (self, other))
        names = ["hardware", "stack", "layout", *self.parameters, *["data"] * bool(self.data)]
        names = [name for name in names if name in theirs and not _same(name, ours[name], theirs[name])]
        return [f"{name} {ours[name]}, not {theirs[name]}" for name in names]


def _same(name: str, ours: object, theirs: object) -> bool:
    return str(ours).casefold() == str(theirs).casefold() if name == "hardware" else ours == theirs


class References(NamedTuple):
    entries: list[Reference]
    tolerance: float = TOLERANCE

    def find(self, run: Reference) -> Reference | None:
        return next((e for e in self.entries if e.sample == run.sample and not e.differences(run)), None)


def figures_of(sample: str) -> tuple[str, ...]:
    return _FIGURES.get(sample) or tuple(f"{run}.examples_per_second" for run in SAMPLES[sample].runs)


def bearing_on_speed(sample: str, values: Json) -> Json:
    folders = [each.name for each in SAMPLES[sample].parameters if each.kind is parameters.FOLDER]
    return {name: value for name, value in values.items() if name not in (*_INCIDENTAL, *folders)}


def tolerance_in(text: str, where: str) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", text, re.ASCII)
    share = float(found[1]) / (100 if found[2] else 1) if found else 0
    if not 0 < share < 1:
        raise BadInputError(f"{where} must be above 0% and below 100%, such as 20% or 0.2, not {text!r}.")
    return share


def read(file: Path) -> References:
    document = yaml_file.load(file)
    version = document.get("format")
    if version and int(version.text(r"[1-9]\d{0,8}", str(FORMAT))) > FORMAT:
        document.refuse(f"has format {version.text()}; this fxstack reads up to {FORMAT}. Update fxstack.")
    if "verdict" in document.entries():
        document.refuse("is a report, not a baseline. Make one with `fxstack accept --from REPORT --record`.")
    fields = document.mapping(["format", "references"], ["tolerance"])
    tolerance = fields["tolerance"].text()
    found = References([], tolerance_in(tolerance, f"{file}: tolerance") if tolerance else TOLERANCE)
    for field in fields["references"].items():
        entry = _entry(field)
        twin = found.find(entry)
        if twin:
            field.refuse(f"is for the same runs as references[{found.entries.index(twin)}]. Delete one.")
        found.entries.append(entry)
    return found


def _entry(field: yaml_file.Field) -> Reference:
    fields = field.mapping(
        ["hardware", "stack", "sample", "layout", "figures"], ["parameters", "data", "note"]
    )
    name = fields["sample"].text()
    if name not in SAMPLES:
        fields["sample"].refuse(f"is {name!r}, which is no sample. {suggest(name, SAMPLES)}")
    layout = Layout.parse(fields["layout"].text()) or fields["layout"].refuse("must be a layout, as 4x12.")
    kinds = {each.name: each.kind for each in SAMPLES[name].parameters}
    fields["parameters"].mapping([], kinds)  # refuses unknown ones
    given = {key: value.text() for key, value in fields["parameters"].entries().items()}
    for key, text in given.items():
        kinds[key].read(text, f"{field.file}: {field.where}.parameters.{key}")
    figures = {}
    for key, value in fields["figures"].mapping(figures_of(name)).items():
        figures[key] = float(value.text(_NUMBER, "a number with no comma or unit, such as 1350 or 2.2"))
        if not 0 < figures[key] < 1e100:
            value.refuse("must be above 0.")
    hardware, stack = (
        " ".join(fields[key].text(r"(?s).+", "a name").split()) for key in ("hardware", "stack")
    )
    values = bearing_on_speed(name, parameters.resolve(SAMPLES[name].parameters, given, None))
    data, note = fields["data"].text(), fields["note"].text()
    return Reference(hardware, stack, name, str(layout), values, data, figures, note)


def baseline(file: Path | None, recording: bool) -> References:
    """To record, the file need not be there yet, but its place must be writable."""
    if recording:
        if not file:
            raise BadInputError("There is no file to record in. Name one as the baseline.")
        folder = Path(os.path.realpath(file)).parent
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise BadInputError(f"Cannot write {file}: {folder} is not a folder that you can write in.")
        if not file.exists() or (file.is_file() and not file.stat().st_size):
            return References([])
    return read(file) if file else References([])
