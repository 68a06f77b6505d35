"""This machine and an emulated A64FX node as one inventory, sharing one prefix."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from fxstack._core.files import Json
from fxstack._deploy import settings
from tests.emulation import arm_root

REPO = Path(__file__).resolve().parents[2]
KEPT = REPO / ".lab/emulation"
HOSTS = {"x86_64": "localhost", "aarch64": arm_root.HOSTNAME}
TRAIN_STEPS = 3


@dataclass(frozen=True)
class Run:
    """What a playbook printed."""

    output: str

    def changes(self) -> dict[str, int]:
        return {host: int(n) for host, n in re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", self.output)}

    def results(self, host: str, key: str) -> list[Json]:
        """`key` from each of the host's tasks that returned it."""
        lines = re.findall(rf"(?m)^(?:ok|changed): \[{host}\] => (\{{.*\}})$", self.output)
        return [result[key] for result in map(json.loads, lines) if result.get(key)]


class MixedCluster:
    def __init__(self, folder: Path, root: Path) -> None:
        self.prefix = folder / "prefix"
        self._folder, self._shell = folder, folder / "node-shell"
        folder.chmod(0o755)  # under root, the x86 host's jobs run as nobody
        enter = shlex.join(map(str, [Path(__file__).with_name("enter.sh"), root, folder]))
        self._shell.write_text(f'#!/bin/sh\nexec {enter} "$@"\n')
        self._shell.chmod(0o755)
        self.bundle, self.arm_cache = folder / "bundle.tar", folder / "arm-cache"
        (folder / "hosts.json").write_text(json.dumps(self._inventory()))
        _seed(KEPT / "cache")
        create = ["bundle", "create", "--arch=aarch64", "--only=python,data,controller", "-o", self.bundle]
        subprocess.run([sys.executable, "-m", "fxstack", *create, f"--cache-dir={KEPT}/cache"], check=True)

    def _inventory(self) -> Json:
        arm = {
            "ansible_shell_executable": str(self._shell),
            "fxstack_compiler": arm_root.COMPILER,
            "fxstack_kernels": "fxstack",  # qemu shows the host's /proc/cpuinfo, and its times mean nothing
            "fxstack_bundle": str(self.bundle),
            "fxstack_cache_dir": str(self.arm_cache),  # empty, so all comes from the bundle
        }
        variables = {
            "ansible_connection": "local",
            "fxstack_prefix": str(self.prefix),
            "fxstack_build_dir": str(self._folder),
            "fxstack_cache_dir": str(KEPT / "cache"),
            "fxstack_install_packages": False,
            "fxstack_modulefile_link_dir": "",
            "fxstack_train_hosts": [HOSTS["aarch64"]],
            "fxstack_train_steps": TRAIN_STEPS,
            "fxstack_train_min_accuracy": 0,
            "fxstack_train_timeout": 7200,
        }
        return {"all": {"hosts": {HOSTS["x86_64"]: {}, HOSTS["aarch64"]: arm}, "vars": variables}}

    def play(self, playbook: str, *options: str) -> Run:
        command = [sys.executable, "-m", "ansible", "playbook", "-v", "-i", self._folder / "hosts.json"]
        environment = {
            **os.environ,
            "ANSIBLE_CONFIG": str(REPO / "ansible.cfg"),
            "ANSIBLE_HOME": str(self._folder / "ansible"),
            "ANSIBLE_CALLBACK_RESULT_FORMAT": "json",
            "ANSIBLE_FORCE_COLOR": "false",
            "KERAS_HOME": str(self._folder / "keras"),
            "NO_GCE_CHECK": "true",
        }
        log = KEPT / f"{Path(playbook).stem}.log"  # a file, so that a long run can be followed
        with log.open("w") as file:
            status = subprocess.call(
                [*command, playbook, *options],
                cwd=REPO,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        output = log.read_text()
        assert status == 0, f"{playbook} failed. The end of {log}:\n{output[-8000:]}"
        return Run(output)

    def on_arm(self, *command: object) -> str:
        return subprocess.check_output([self._shell, "-c", shlex.join(map(str, command))], text=True).strip()

    def current(self, arch: str) -> Path:
        return (self.prefix / arch / "current").resolve(strict=True)

    def manifest(self, arch: str) -> Json:
        return json.loads((self.current(arch) / "manifest.json").read_text())


def _seed(cache: Path) -> None:
    """Start from what the user's cache holds, and add nothing to it."""
    default = Path(settings.specs(REPO / "roles")["fxstack_cache_dir"]["default"]).expanduser()
    for file in [*default.glob("artifacts/*/*"), *default.glob("built/*.json")]:
        copy = cache / file.relative_to(default)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):  # there already, or on another file system
            os.link(file, copy)
