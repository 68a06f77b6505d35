"""`fxstack doctor --kernels --compare`: timing each backend on one rank, bound as `fxstack run` binds it."""

from __future__ import annotations

import os
import re
import resource
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from fxstack import __version__
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._core.os_release import parse_os_release
from fxstack._core.own_release import Release
from fxstack._runtime.kernels import BACKENDS, OURS, SHORT, child, choice
from fxstack._runtime.launch import topology
from fxstack._runtime.launch.request import Request

RANK_THREADS = 12  # A64FX's cores that share a cache and a memory
SHORT_SECONDS = 600  # for each backend
UNUSABLE = "unusable"  # the one problem that is no fault
_WARMUP = 2
# Of a tensor's norm. Rounding can flip a ReLU or a pool's maximum, which moves a gradient but no output.
_TOLERANCES = {"outputs": 1e-3, "gradients": 3e-2}
# These would slow a backend down, or make a sample wait for other ranks.
_LEFT_OUT = re.compile(r".*_VERBOSE|TF_CONFIG|FXSTACK_WORLD_SIZE|HOROVOD_(RANK|SIZE)|OMPI_COMM_.*|PMIX?_RANK")


@dataclass(frozen=True)
class Comparison:
    release: Release
    threads: int  # 0: a rank's
    size: str  # of the samples
    steps: int
    say: Callable[[str], None]

    def of(self, models: Sequence[str]) -> Json:
        """The short step always comes first, since it is what checks the numbers."""
        node = topology.read(os.sched_getaffinity(0))
        if self.threads > len(node["cpus"]):
            raise BadInputError(
                f"--threads is {self.threads}, but there are {len(node['cpus'])} cores to use."
            )
        request = Request([], cores_per_rank=self.threads or min(RANK_THREADS, len(node["cpus"])))
        (share,) = topology.divide("this node", node, 1, request)
        samples = [model for model in dict.fromkeys(models) if model != SHORT]
        for model in samples:
            self._require_input(model)

        machine = _machine(self.release, node)
        steps = {backend: self._try(SHORT, backend, share) for backend in BACKENDS}
        results = {SHORT: judge(steps)}
        sound = [backend for backend in BACKENDS if "problem" not in results[SHORT][backend]]
        for model in samples:
            runs = {backend: self._try(model, backend, share) for backend in sound}
            results[model] = {
                backend: _figures(runs.get(backend, results[SHORT][backend])) for backend in BACKENDS
            }
        version = next((step["tensorflow"] for step in steps.values() if "tensorflow" in step), None)
        return {
            "machine": {**machine, "tensorflow": version, "threads": len(share.cpus)},
            "samples": {"size": self.size, "timed_steps": self.steps} if samples else {},
            "models": {
                model: {"ways": backends, "fastest": fastest(backends)} for model, backends in results.items()
            },
        }

    def _command(self, model: str, *more: str) -> list[str]:
        options = [f"--size={self.size}", f"--steps={_WARMUP + self.steps}", f"--warmup-steps={_WARMUP}"]
        options += ["--infer-steps=1"] if model == "resnet50" else []  # only training is compared
        arguments = child.STEP if model == SHORT else ["-m", "fxstack", "sample", model, *options]
        return [str(self.release.path / "bin/python"), "-I", *arguments, *more]

    def _require_input(self, model: str) -> None:
        try:
            child.run(self._command(model, "--json", "--dry-run"), _inherited(), None)
        except FxstackError as failure:
            raise BadInputError(f"`fxstack sample {model} --dry-run` {failure}") from None

    def _try(self, model: str, backend: str, share: topology.Share) -> Json:
        self.say(f"Timing {model} with {backend}")
        # Unlike a rank's, these beat the user's own: the table says how many threads ran.
        environment = choice.only(backend, {**_inherited(), **share.variables})
        last, timeout = (str(len(share.cpus)), SHORT_SECONDS) if model == SHORT else ("--json", None)
        if backend == OURS and choice.mismatch(self.release):
            return {"problem": UNUSABLE, "detail": choice.mismatch(self.release)}
        try:
            return child.run(self._command(model, last), environment, timeout, share)[0]
        except FxstackError as failure:
            return {"problem": "failed", "detail": str(failure)}


def _inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _LEFT_OUT.fullmatch(name)}


def judge(steps: dict[str, Json]) -> dict[str, Json]:
    """Each backend's time, or why it has none. TensorFlow's own numbers are the right ones."""
    right = next(
        (steps[backend] for backend in BACKENDS if backend != OURS and _is_sound(steps[backend])), None
    )
    judged = {}
    for backend, step in steps.items():
        if "problem" in step:
            judged[backend] = step
        elif _differing(step, right or step):
            names = _differing(step, right or step)
            judged[backend] = {
                "problem": "wrong",
                "detail": f"{len(names)} results differ, such as {names[0]}",
            }
        elif not right:
            judged[backend] = {
                "problem": "unchecked",
                "detail": "no other backend gave numbers to compare with",
            }
        else:
            judged[backend] = {"seconds_per_step": step["seconds_per_step"]}
    return judged


def _is_sound(step: Json) -> bool:
    return "problem" not in step and not _differing(step, step)  # NaN differs from itself


def _differing(step: Json, right: Json) -> list[str]:
    return [
        f"{kind}/{name}"
        for kind, tolerance in _TOLERANCES.items()
        for name, wanted in right[kind].items()
        if not all(abs(a - b) <= tolerance * wanted[0] for a, b in zip(step[kind][name], wanted))
    ]


def _figures(run: Json) -> Json:
    if "problem" in run:
        return run
    train = run["runs"]["train"]
    return {key: train[key] for key in ("seconds_per_step", "examples_per_second", "first_loss", "last_loss")}


def fastest(backends: dict[str, Json]) -> str | None:
    timed = [backend for backend in BACKENDS if "problem" not in backends[backend]]
    return min(timed, key=lambda backend: backends[backend]["seconds_per_step"], default=None)


def _machine(release: Release, node: Json) -> Json:
    """Nothing that names a host, a user or a folder."""
    cpuinfo, manifest = topology.text_of(Path("/proc/cpuinfo")), release.manifest
    model = re.search(r"(?m)^(?:model name|CPU part)\s*: (.*)", cpuinfo)
    clock = topology.text_of(
        Path(f"/sys/devices/system/cpu/cpu{node['cpus'][0][0]}/cpufreq/scaling_max_freq")
    )
    return {
        "processor": "A64FX" if node["a64fx"] else f"{manifest['arch']} {model[1] if model else ''}".strip(),
        "mhz": int(clock) // 1000 if clock.strip().isdecimal() else None,
        "sve_bits": choice.sve_bits() or None,
        "cores": len(node["cpus"]),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * resource.getpagesize() / (1 << 30)),
        "page_kib": resource.getpagesize() // 1024,
        "os": parse_os_release(topology.text_of(Path("/etc/os-release")))["name"],
        "fxstack": __version__,
        "provider": manifest["provider"],
        "compiler": manifest["compiler"]["version"],
    }


def problems(report: Json) -> list[str]:
    """These may name folders, so they are kept out of the table."""
    first = report["models"][SHORT]["ways"]
    return [
        f"{model} with {backend}, {result['problem']}: {result['detail']}"
        for model, entry in report["models"].items()
        for backend, result in entry["ways"].items()
        if "problem" in result and (model == SHORT or result != first[backend])
    ]


def render(report: Json) -> str:
    """Markdown, to paste into an issue."""
    rows = [["seconds a step", *BACKENDS, "fastest"], ["---"] * (len(BACKENDS) + 2)]
    for model, entry in report["models"].items():
        results = [entry["ways"][backend] for backend in BACKENDS]
        cells = [result.get("problem") or f"{result['seconds_per_step']:.3f}" for result in results]
        rows.append([model, *cells, entry["fastest"] or "none"])
    facts = {**report["machine"], **report["samples"]}
    table = [
        "| " + " | ".join([row[0].ljust(14), *(cell.rjust(9) for cell in row[1:])]) + " |" for row in rows
    ]
    return "\n".join([*table, "", *(f"- {name}: {value}" for name, value in facts.items() if value)])
