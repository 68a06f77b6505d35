"""One node's end: python -m fxstack._runtime.accept.node

It reads a request from the first line of its input, and answers in lines that start with MARK. When its input
ends, it stops what it runs. So nothing outlives `fxstack accept`, however that ends and whatever carries us.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from fxstack._core import own_release
from fxstack._core.files import Json, delete, read_record
from fxstack._core.process import tail
from fxstack._node.facts.node_facts import is_a64fx
from fxstack._runtime.launch import job, signals, topology
from fxstack._runtime.launch.environment import of_rank
from fxstack._runtime.launch.topology import text_of

MARK = "FXSTACK-ACCEPT "
_OF_SLURM = ("SLURM_", "PMIX_", "PMI_")


def hardware(cpuinfo: str) -> str:
    """What a reference must name to judge this node."""
    if is_a64fx(cpuinfo):  # only FX1000 has assistant cores beside the 48
        return "FX1000" if len(re.findall(r"(?m)^processor\s*:", cpuinfo)) > 48 else "FX700"
    for keys in (["model name"], ["CPU implementer", "CPU part"]):
        found = [re.search(rf"(?m)^{key}\s*:(.+)", cpuinfo) for key in keys]
        if all(found):
            return " ".join(word for each in found if each for word in each[1].split())
    return os.uname().machine


def _say(message: Json) -> None:
    with contextlib.suppress(BrokenPipeError):
        print("\n" + MARK + json.dumps(message), flush=True)  # a login script may have left a line open


class _Node:
    def __init__(self, request: Json, signals: list[signal.Signals]) -> None:
        self._fxstack, self._signals = str(own_release.required().path / "bin/fxstack"), signals
        self._environment = of_rank(request["environment"], os.environ, by_scheduler=False)
        self._environment.pop("FXSTACK_OVERSUBSCRIBE", None)  # a layout must be what its name says
        self.stopping = False

    def check(self, case: Json) -> Json:
        command = [self._fxstack, "sample", case["sample"], *case["flags"], "--dry-run"]
        status, _, errors = self._run(
            command, {**self._environment, "FXSTACK_WORLD_SIZE": str(case["ranks"])}
        )
        if not status:
            return {}
        return {"refusal" if status == 2 else "error": tail(errors).replace("fxstack: ", "", 1)}

    def measure(self, case: Json) -> Json:
        environment = self._environment
        if case["alone"]:  # else mpirun would take the whole job for its own
            environment = {k: v for k, v in environment.items() if not k.startswith(_OF_SLURM)}
        logs = Path(tempfile.mkdtemp(prefix="fxstack-accept-"))
        command = [self._fxstack, "run", *case["launch"], f"--log-dir={logs}", "--"]
        command += [self._fxstack, "sample", case["sample"], *case["flags"], "--json"]
        # The samples get whole paths, so a run over --hosts needs no folder that all of them have.
        folder = "/" if case["launch"][0].startswith("--hosts") else None
        status, output, errors = self._run(command, environment, folder)
        results = re.findall(r'(?m)^\{"format": \d+, "sample".*', output)
        if not status and results:
            delete(logs)
            result = json.loads(results[-1])
            return {"parameters": result["parameters"], "runs": result["runs"]}
        if self.stopping:
            delete(logs)
            return {"error": "The run was interrupted."}
        failures = [read_record(file)["failure"] for file in logs.glob(f"*/{job.RESULT}")]
        causes = [failure["text"] for failure in failures if failure]
        cause = (causes or errors.splitlines()[-1:] * bool(status) or ["The sample printed no result."])[0]
        with contextlib.suppress(OSError):
            logs.rmdir()
        return {"error": f"{cause}\n\nThe run ended with:\n{tail(errors, 20)}"}

    def _run(
        self, command: list[str], environment: dict[str, str], folder: str | None = None
    ) -> tuple[int, str, str]:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            null = subprocess.DEVNULL
            child = subprocess.Popen(
                command, env=environment, cwd=folder, stdin=null, stdout=output, stderr=errors
            )
            while child.poll() is None and not self.stopping:
                self.stopping = bool(select.select([0], [], [], 0.1)[0] or self._signals)
            child.terminate()  # `fxstack run` clears up
            status, texts = child.wait(), []
            for file in (output, errors):
                file.seek(0)
                texts.append(file.read().decode(errors="replace").strip())
        return status, texts[0], texts[1]


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    with contextlib.suppress(OSError):  # the samples get whole paths, but Fujitsu MPI writes files here
        os.chdir(request["folder"])
    cores = len(topology.read(os.sched_getaffinity(0))["cpus"])
    _say({"facts": {"hardware": hardware(text_of(Path("/proc/cpuinfo"))), "cores": cores}})
    with signals.noting_the_end() as ending:
        node = _Node(request, ending)
        for number, case in enumerate(request["cases"]):
            if not node.stopping:
                _say({"case": number, **(node.measure if request["measure"] else node.check)(case)})


if __name__ == "__main__":
    main()
