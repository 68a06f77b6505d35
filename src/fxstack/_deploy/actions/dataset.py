"""Putting the samples' data sets in the prefix."""

from __future__ import annotations

from fxstack._core import diffs
from fxstack._core.files import Json
from fxstack._deploy import transfer
from fxstack._deploy.context import Context, changed
from fxstack._node.release import data
from fxstack._stacks import dataset_catalog, datasets
from fxstack._stacks.dataset_catalog import Dataset


def wanted(names: list[str], train: bool) -> list[str]:
    return [
        name
        for name in dataset_catalog.declared()
        if name in names or (train and name in dataset_catalog.DEFAULT)
    ]


def absent(context: Context, names: list[str]) -> list[Dataset]:
    declared = [dataset for dataset in dataset_catalog.declared().values() if dataset.name in names]
    return [
        each for each in declared if not context.remote.call(data.present, name=each.name, files=_files(each))
    ]


def install(context: Context, names: list[str], train: bool, source: str) -> Json:
    installed = [
        dataset.name
        for dataset in absent(context, wanted(names, train))
        if context.check or _install(context, dataset, source)
    ]
    return changed(diffs.of_lines(context.prefix.data, [], installed))


def _install(context: Context, dataset: Dataset, source: str) -> bool:
    writes = context.is_writer()
    if writes or context.is_builder:  # if it cannot be had, the builder must stop too
        datasets.gather(dataset, context.cache, context.downloader, source)
    if writes:
        transfer.ship(context, dataset.files)
    return writes and context.remote.call(data.install, name=dataset.name, files=_files(dataset))


def _files(dataset: Dataset) -> list[Json]:
    return [artifact.record() for artifact in dataset.files]
