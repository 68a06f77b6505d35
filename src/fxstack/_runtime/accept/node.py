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
from fxstack._runtime.accept import machine, network
from fxstack._runtime.accept.network import jobs as network_jobs
from fxstack._runtime.accept.network import probe
from fxstack._runtime.launch import allocation, signals
from fxstack._runtime.launch.environment import of_rank
from fxstack._runtime.launch.logs import RESULT

MARK = "FXSTACK-ACCEPT "
_LOG_BYTES = 64 << 20
_OF_SLURM = ("SLURM_", "PMIX_", "PMI_")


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
        if case["sample"] == network.NAME:
            return self._test_network(case)
        command = [self._fxstack, "sample", case["sample"], *case["flags"], "--json"]
        output, error, _ = self._launch(case, command)
        results = re.findall(r'(?m)^\{"format": \d+, "sample".*', output)
        if error or not results:
            return error or {"error": "The sample printed no result."}
        result = json.loads(results[-1])
        return {"parameters": result["parameters"], "runs": result["runs"]}

    def _test_network(self, case: Json) -> Json:
        def start(task: str) -> network_jobs.Ended:
            python = str(own_release.required().path / "bin/python")
            output, error, rank = self._launch(
                case, [python, "-I", "-m", probe.__name__, str(case["nodes"]), task]
            )
            return network_jobs.Ended(output, error, None if rank is None else rank // case["stride"])

        return {"parameters": {}, "runs": {}, **network_jobs.run(case["nodes"], case["known_as"], start)}

    def _launch(self, case: Json, program: list[str]) -> tuple[str, Json, int | None]:
        """Its output; and if it failed, the keys that say why and the rank that failed first."""
        environment = self._environment
        if case["alone"]:  # else mpirun would take the whole job for its own
            environment = {k: v for k, v in environment.items() if not k.startswith(_OF_SLURM)}
        folder = os.environ.get("TMPDIR") or allocation.local_folder(os.environ, _LOG_BYTES)
        logs = Path(tempfile.mkdtemp(prefix="fxstack-accept-", dir=folder if os.path.isdir(folder) else None))
        command = [self._fxstack, "run", *case["launch"], f"--log-dir={logs}", "--", *program]
        # The samples get whole paths, so a run over --hosts needs no folder that all of them have.
        status, output, errors = self._run(
            command, environment, "/" if case["launch"][0].startswith("--hosts") else None
        )
        if self.stopping or not status:
            delete(logs)
            return output, {"error": "The run was interrupted."} if status else {}, None
        failures = filter(None, (read_record(file)["failure"] for file in logs.glob(f"*/{RESULT}")))
        last = errors.rpartition("\n")[2] or f"It ended with status {status}."
        failure: Json = next(failures, {"text": last, "cause": None, "rank": None})
        with contextlib.suppress(OSError):
            logs.rmdir()
        text = f"{failure['text']}\n\nThe run ended with:\n{tail(errors, 20)}"
        return output, {"error": text, "cause": failure["cause"]}, failure["rank"]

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
    _say({"facts": machine.facts(own_release.required().manifest)})
    with signals.noting_the_end() as ending:
        node = _Node(request, ending)
        for number, case in enumerate(request["cases"]):
            if not node.stopping:
                _say({"case": number, **(node.measure if request["measure"] else node.check)(case)})


if __name__ == "__main__":
    main()
