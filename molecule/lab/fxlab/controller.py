"""Running playbooks against the lab from a test, as an admin would."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import cluster, ssh
from .engine import find_engine
from .settings import LAB_DIR, Lab

REPOSITORY = LAB_DIR.parents[1]


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str

    @property
    def text(self) -> str:
        """The output as one line, since Ansible folds long messages."""
        return " ".join(self.output.split())

    @property
    def changed(self) -> int:
        counts = re.findall(r" changed=(\d+)", self.output)
        assert counts, self.output
        return sum(map(int, counts))

    @property
    def tasks(self) -> int:
        """How many ran for the busiest host."""
        return max(map(int, re.findall(r" ok=(\d+)", self.output)))

    def changes(self, task: str) -> list[str]:
        """The hosts that the tasks with these words in their names changed."""
        results = re.findall(rf"(?ms)^TASK \[[^\n]*{re.escape(task)}.*?(?=^TASK |^PLAY )", self.output)
        return sorted(re.findall(r"(?m)^changed: \[(\w+)\]", "".join(results)))

    @property
    def roles(self) -> set[str]:
        """Those that ran a task."""
        return set(re.findall(r"(?m)^TASK \[fxstack\.hpc\.(\w+) :", self.output))

    def require_success(self) -> "Outcome":
        assert self.status == 0, self.output[-6000:]
        return self


@dataclass(frozen=True)
class Run:
    process: "subprocess.Popen[bytes]"
    log: Path

    def wait(self) -> Outcome:
        return Outcome(self.process.wait(timeout=1800), self.log.read_text(errors="replace"))


@dataclass(frozen=True)
class Controller:
    lab: Lab
    scratch: Path

    def start(self, playbook: str, *options: str, **variables: object) -> Run:
        """`playbook` is relative to the repository; `variables` win over the scenario's."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "variables.json").write_text(json.dumps(variables))
        inventories = [self.lab.state / "hosts.yml", Path(os.environ["MOLECULE_INVENTORY_FILE"]).parent]
        command = ["ansible-playbook", *(f"--inventory={path}" for path in inventories)]
        command += [f"--extra-vars=@{folder}/variables.json", *options, playbook]
        environment = {**os.environ, "ANSIBLE_FORCE_COLOR": "0", "ANSIBLE_NOCOLOR": "1"}
        environment["ANSIBLE_CONFIG"] = str(REPOSITORY / "ansible.cfg")
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=REPOSITORY,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return Run(process, folder / "log")

    def play(self, playbook: str, *options: str, **variables: object) -> Outcome:
        return self.start(playbook, *options, **variables).wait()

    def converge(self, *options: str, **variables: object) -> Outcome:
        return self.play(os.environ["MOLECULE_SCENARIO_DIRECTORY"] + "/converge.yml", *options, **variables)

    def mount(self, node: str, *arguments: str) -> None:
        """The node's own root may not."""
        find_engine(self.lab)("exec", "--privileged", self.lab.container(node), "mount", *arguments)

    def stop(self, node: str) -> None:
        """Cut the node's power."""
        find_engine(self.lab)("kill", self.lab.container(node))

    def boot(self, node: str) -> None:
        """After `stop`. It returns when root can log in."""
        engine = find_engine(self.lab)
        engine("start", self.lab.container(node))
        ready = "until systemctl --quiet is-active multi-user.target; do sleep .1; done 2>/dev/null"
        engine("exec", self.lab.container(node), "timeout", "120", "sh", "-c", ready)
        cluster.write_hosts(self.lab, engine, ssh.running_nodes(self.lab))  # it may have a new address

    def stack(self, name: str, *edits: tuple[str, str]) -> str:
        """A site's own stack: a copy of tf2.20 with (old, new) edits to its stack.yml."""
        folder = shutil.copytree(REPOSITORY / "stacks/tf2.20", self.scratch / name, dirs_exist_ok=True)
        text = (folder / "stack.yml").read_text()
        for old, new in edits:
            assert old in text, old
            text = text.replace(old, new)
        (folder / "stack.yml").write_text(text)
        return str(folder)

    def variant(self, name: str) -> str:
        """A stack that gives another release of the same packages."""
        return self.stack(name, ("environment:\n", f"environment:\n  SITE: {name}\n"))
