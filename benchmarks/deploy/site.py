"""A lab of some size, with its OS packages installed, and the ways to deploy to it."""

from __future__ import annotations

import json
import shlex
import shutil
import tempfile
from pathlib import Path

from fxlab import cluster, images, index, ssh
from fxlab.engine import find_engine
from fxlab.settings import Lab

from benchmarks.deploy import output
from benchmarks.deploy.cost import Cost, measure
from fxstack._stacks import shipped, stacks

_PACKAGES = "- {hosts: all, gather_facts: false, roles: [fxstack.hpc.os_packages]}"
_FACTS = "- {hosts: all, vars: {ansible_python_interpreter: /usr/bin/python3.11}}"
# The first line of cpu.stat in version 2 of cgroups, or else nanoseconds.
_USAGE = "head -n1 /sys/fs/cgroup/cpu.stat 2>/dev/null || cat /sys/fs/cgroup/cpuacct/cpuacct.usage"


class Site:
    def __init__(self, work: Path, count: int, prefix: str) -> None:
        """`work` holds the package index. Logs go there too."""
        self._work, self._lab = work, Lab.from_environment()
        self._engine = find_engine(self._lab)
        self.nodes = [f"cn{number}" for number in range(1, count + 1)]
        cluster.up(
            self._lab, self._engine, images.ensure_image(self._engine, images.chosen_image()), self.nodes
        )
        self._variables = {
            "ansible_host": "127.0.0.1",
            "ansible_ssh_common_args": f"-F {shlex.quote(str(ssh.config_path(self._lab)))}",
            "fxstack_prefix": prefix,
            "fxstack_job_user": "alice",
            "fxstack_index_url": (work / "index").as_uri(),
            "fxstack_train": False,
        }
        self._play_text(_PACKAGES)

    def __enter__(self) -> Site:
        return self

    def __exit__(self, *_: object) -> None:
        cluster.down(self._lab, self._engine)

    def run(self, node: str, command: str) -> str:
        return self._engine("exec", self._lab.container(node), "sh", "-c", command)

    def deploy(self, cache: Path, *options: str) -> Cost:
        return self._deploy(self.nodes, cache, *options)

    def deploy_again(self, cache: Path, count: int, watch_memory: bool = True) -> Cost:
        """To an inventory of the first `count` nodes, which must have nothing to change."""
        cost = self._deploy(self.nodes[:count], cache, watch_memory=watch_memory)
        output.require_unchanged((self._work / "log").read_text(), self.nodes[:count])
        return cost

    def gather_facts(self) -> Cost:
        return self._play_text(_FACTS)

    def changed_by(self, task: str) -> list[str]:
        """The hosts that this task of the last run changed."""
        return output.changed_by((self._work / "log").read_text(), task)

    def by_hand(self) -> Cost:
        """On all nodes at once, as with pdsh. Each has the index on its own disk."""
        for node in self.nodes[1:]:  # only a play's build host gets a compiler
            self._play_text(_PACKAGES, f"--limit={node}")
        with tempfile.TemporaryDirectory(dir=self._work) as name:
            folder, lock = Path(name), index.locked()
            for file, uses in (("requirements.txt", ("run", "build")), ("samples.txt", ("sample",))):
                wanted = [package for package in lock.used_for(*uses) if package.name != "uv"]
                lines = [f"{each.name}=={each.version} --hash=sha256:{each.sha256}\n" for each in wanted]
                (folder / file).write_text("".join(lines))
            (folder / "patches").mkdir()
            for number, patch in enumerate(stacks.find(stacks.DEFAULT).horovod_patches):
                shutil.copy(patch, folder / "patches" / str(number))
            shutil.copytree(shipped.PACKAGE / "_runtime/horovod", folder / "_fxstack")
            shutil.copy(Path(__file__).with_name("by_hand.sh"), folder)
            for container in map(self._lab.container, self.nodes):
                self._engine("cp", folder, f"{container}:/srv/hand")
                self._engine("cp", self._work / "index", f"{container}:/srv/hand/index")
        (self._work / "nodes").write_text("\n".join(self.nodes))
        for_each = ["xargs", f"--arg-file={self._work}/nodes", "--max-procs=0", "-I{}"]
        return self._measure(
            *for_each, "ssh", "-F", ssh.config_path(self._lab), "{}", "bash /srv/hand/by_hand.sh /srv/hand"
        )

    def _deploy(self, nodes: list[str], cache: Path, *options: str, watch_memory: bool = True) -> Cost:
        variables = json.dumps({"fxstack_cache_dir": str(cache)})
        return self._play(nodes, "site.yml", "--extra-vars", variables, *options, watch_memory=watch_memory)

    def _play_text(self, text: str, *options: str) -> Cost:
        (self._work / "play.yml").write_text(text)
        return self._play(self.nodes, self._work / "play.yml", *options)

    def _play(self, nodes: list[str], *arguments: str | Path, watch_memory: bool = True) -> Cost:
        hosts = {node: {"ansible_port": self._lab.port(node)} for node in nodes}
        (self._work / "hosts.json").write_text(json.dumps({"all": {"vars": self._variables, "hosts": hosts}}))
        command = ("ansible-playbook", "--inventory", self._work / "hosts.json", *arguments)
        return self._measure(*command, watch_memory=watch_memory)

    def _measure(self, *command: str | Path, watch_memory: bool = True) -> Cost:
        self.run("cn1", "sync")  # no run pays for what the last one wrote
        return measure(list(map(str, command)), self._work / "log", self._nodes_cpu, watch_memory)

    def _nodes_cpu(self) -> float:
        usages = [self.run(node, _USAGE).split() for node in self.nodes]
        return sum(int(words[-1]) / (1e6 if words[0] == "usage_usec" else 1e9) for words in usages)
