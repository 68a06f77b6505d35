"""Steps that put the data in place and prove that the active release trains."""

from __future__ import annotations

from fxstack import _datasets, _hosts, _launch
from fxstack._deploy import release, transfer
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json

_SAMPLE = "fashion-mnist"


def wanted_datasets(settings: Json) -> list[_datasets.Dataset]:
    names = {*settings["datasets"], *([_SAMPLE] if settings["train"] else [])}
    return [dataset for dataset in _datasets.declared().values() if dataset.name in names]


def absent_datasets(context: Context) -> list[_datasets.Dataset]:
    wanted = wanted_datasets(context.settings)
    return [dataset for dataset in wanted if not context.call("data.present", **_files(dataset))]


def _files(dataset: _datasets.Dataset) -> Json:
    return {"name": dataset.name, "files": [artifact.record() for artifact in dataset.files]}


def install_data(context: Context) -> Json:
    changed = False
    for dataset in absent_datasets(context):
        if context.check:
            changed = True
            continue
        writes = context.is_writer()
        if writes or context.is_builder:  # if it cannot be had, the builder must stop too
            _datasets.gather(dataset, context.cache, context.downloader, context.settings["data_source"])
        if writes:
            transfer.ship(context, dataset.files)
            changed = context.call("data.install", **_files(dataset)) or changed
    return {"changed": changed}


def train(context: Context) -> Json:
    """Once per activation and set of nodes. A run that was cut short leaves no record, so the next trains."""
    settings, names = context.settings, list(context.platform["trainers"].values())
    if context.host != context.platform["launcher"] or not settings["train"]:
        return {}
    status = context.call("releases.status")
    nodes = _nodes_to_ask_for(context, status["current"]) if context.runs_jobs else len(names)
    per_node = settings["train_ranks_per_node"] or (2 if nodes == 1 else 1)
    job = {"release": status["current"], "since": status["since"], "hosts": names, "ranks_per_node": per_node}
    if context.runs_jobs:
        job["nodes"] = nodes
    if status["training"] and status["training"]["job"] == job:
        return {"training": status["training"]}
    if context.check:
        return {"changed": True}
    if not status["current"]:
        raise FxstackError(f"No release is active in {context.prefix.root}. Run site.yml.")
    launch = [f"--ranks-per-node={per_node}", *([f"--hosts={_hosts.fold(names)}"] if len(names) > 1 else [])]
    if context.runs_jobs:
        launch.append(f"--nodes={nodes}")
        if nodes < settings["train_nodes"]:
            context.say("Training on one node: this release has no MPI that the scheduler can start on more")
    arguments = [
        _SAMPLE,
        f"--steps={settings['train_steps']}",
        f"--min-accuracy={settings['train_min_accuracy']:f}",
    ]
    try:
        result = release.run_sample(context, status["current"], launch, arguments, settings["train_timeout"])
    except FxstackError as error:
        raise FxstackError(
            f"{error}\n{status['current']} is active; playbooks/rollback.yml goes back."
        ) from None
    return {"changed": True, "fresh": True, "training": {"job": job, "result": result}}


def _nodes_to_ask_for(context: Context, name: str | None) -> int:
    mpi = context.call("jobs.mpi_of", release=name) if name else None
    spans = _launch.spans_nodes(context.settings["executor"], mpi)
    return int(context.settings["train_nodes"]) if spans else 1


def record(context: Context) -> Json:
    launcher = context.platform["launcher"]
    trained = context.recall("training", launcher) if launcher else {}
    # A launcher that mounts the prefix read-only leaves the record to the builder.
    if trained.get("fresh") and context.can_write and (context.host == launcher or context.is_builder):
        context.call("releases.record_training", training=trained["training"])
    return {}
