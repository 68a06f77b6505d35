"""Steps that run the samples on the nodes, and judge them on the controller, where the baseline is."""

from __future__ import annotations

import dataclasses
import time
from pathlib import Path

from fxstack import _hosts, _launch
from fxstack._accept import judge, measure, plan, references, reports, table
from fxstack._deploy import survey, training
from fxstack._deploy.context import Context
from fxstack._errors import BadInputError, FxstackError
from fxstack._files import Json
from fxstack._samples.catalog import SAMPLES
from fxstack._samples.parameters import FOLDER

_FOLDERS = {each.name for sample in SAMPLES.values() for each in sample.parameters if each.kind is FOLDER}


def _assignments(settings: Json) -> list[str]:
    """fxstack_accept_parameters as `--set` takes them."""
    flat: Json = {}
    for key, value in settings["accept_parameters"].items():
        flat.update({f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value})
    for key, value in flat.items():
        if not isinstance(value, (str, int, float)):
            raise BadInputError(f"fxstack_accept_parameters: {key} needs one value, not {value!r}.")
        if key.rpartition(".")[2] in _FOLDERS and not str(value).startswith("/"):
            raise BadInputError(f"fxstack_accept_parameters: {key} must be a path on the nodes, from / on.")
        if isinstance(value, bool):  # what YAML makes of on and off
            flat[key] = "on" if value else "off"
    return [f"{key}={value}" for key, value in flat.items()]


def _plan(settings: Json) -> plan.Plan:
    samples, size, layouts = (settings[f"accept_{name}"] for name in ("samples", "size", "layouts"))
    return plan.make(samples, size, _assignments(settings), layouts)


def _rules(settings: Json) -> judge.Rules:
    file, text, record = (settings[f"accept_{name}"] for name in ("baseline", "tolerance", "record"))
    tolerance = references.tolerance_in(text, "fxstack_accept_tolerance") if text else None
    baseline = Path(file).expanduser().absolute() if file else None
    return judge.Rules(baseline, tolerance, record != "none", record == "all")


def check(context: Context) -> Json:
    settings = context.settings
    if settings["accept_timeout"] < 1 or settings["accept_parallel"] < 1 or not settings["accept_reports"]:
        raise BadInputError("fxstack_accept_timeout and _parallel must be 1 or more, and _reports a folder.")
    _plan(settings)
    try:
        _rules(settings).read()
    except BadInputError as error:
        raise BadInputError(f"{error} See fxstack_accept_baseline and fxstack_accept_record.") from None
    reports.require_writable(Path(settings["accept_reports"]).expanduser())
    return {}


def needed_datasets(settings: Json) -> list[str]:
    names = set()
    for sample, given in _plan(settings).samples.items():
        if "data" not in given and sample.startswith("mnist"):
            names.add(given.get("dataset", "fashion-mnist"))
        if "data" not in given and sample.startswith(("opennmt", "bert")):
            names.add("ding-de-en")
        if sample.startswith("bert"):  # the first weights do not bear on speed
            names.update(["bert-vocab", *["bert-weights"] * (given.get("weights") == "published")])
    return sorted(names)


def install_data(context: Context) -> Json:
    settings = {**context.settings, "datasets": needed_datasets(context.settings), "train": False}
    return training.install_data(dataclasses.replace(context, settings=settings))


def run(context: Context) -> Json:
    settings = context.settings
    if context.host != context.platform["launcher"] or context.check:
        return {}
    release = context.call("releases.status")["current"]
    if not release:
        raise FxstackError(f"No release is active in {context.prefix.root}. Run site.yml.")
    words = [f"--size={settings['accept_size']}", f"--parallel={settings['accept_parallel']}"]
    words += [f"--time={settings['accept_timeout']}s"]
    words += [f"--layout={text}" for text in settings["accept_layouts"]]
    user, runs = context.facts["job_user"]["name"], []
    for launch, arguments in _jobs(context, release):
        job = {"release": release, "user": user, "launch": launch, "arguments": words + arguments}
        try:
            runs += context.call("acceptance.measure", **job)
        except FxstackError as error:
            if not runs:
                raise
            runs.append(measure.lost("a later job", " ".join(str(error).split())))
    return {"runs": runs}


def _jobs(context: Context, release: str) -> list[tuple[list[str], list[str]]]:
    """What to ask of the scheduler, and of `fxstack accept`, for each time that it is called."""
    settings, chosen = context.settings, _plan(context.settings)
    names = list(context.platform["trainers"].values())
    nodes = settings["train_nodes"] if context.runs_jobs else len(names)
    shapes = {1: list(chosen.samples)}
    if settings["executor"] == "pjm":  # it fixes a node's ranks for the whole job, and picks their node
        spans = _launch.spans_nodes("pjm", context.call("jobs.mpi_of", release=release))
        nodes, shapes = nodes if spans and settings["accept_across"] else 1, {}
        for sample in chosen.samples:
            shapes.setdefault(max(chosen.layouts_of(sample, context.facts["cpus"])).ranks, []).append(sample)
    where = [f"--nodes={nodes}" if context.runs_jobs else f"--hosts={_hosts.fold(names)}"]
    where += ["--across"] * (settings["accept_across"] and nodes > 1)
    return [
        ([where[0], f"--ranks-per-node={ranks}"], [*where, *chosen.as_settings(samples), *samples])
        for ranks, samples in shapes.items()
    ]


def report(context: Context) -> Json:
    settings, rules = context.settings, _rules(context.settings)
    if context.check:
        return {"text": f"Would run {', '.join(_plan(settings).samples)}.", "accepted": True}
    runs = [run for host in context.cluster.live for run in context.recall("accepted", host).get("runs", [])]
    if not runs:
        raise FxstackError("Nothing was measured. See the errors above.")
    lost = set(context.cluster.lost).intersection(survey._trainers(context))
    runs += [measure.lost(host, "It failed or was unreachable in an earlier task.") for host in lost]
    folder = Path(settings["accept_reports"]).expanduser().absolute() / time.strftime("%Y%m%d-%H%M%S")
    try:
        judged = judge.judge(runs, rules, rules.read())
    except BadInputError as error:  # the baseline was sound before the runs
        reports.write(folder, judge.judge(runs, judge.Rules(), references.References([])))
        raise BadInputError(
            f"{error} The runs are kept: `fxstack accept --from {folder}` judges them."
        ) from None
    reports.write(folder, judged)
    refused = [judge.FAIL, *[judge.NOT_COMPARABLE] * settings["accept_require_reference"]]
    return {
        "changed": bool(judged["recorded"]),
        "text": f"{table.text(judged)}\nThe reports are in {folder}",
        "conclusion": table.conclusion(judged),
        "accepted": judged["verdict"] not in refused,
    }
