"""Podman or Docker, and the few places where they differ."""

import os
import resource
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from .process import LabError, run
from .settings import Lab, SettingError

ENGINES = ("podman", "docker")


@dataclass(frozen=True)
class Engine:
    name: str
    env: dict[str, str] = field(repr=False)

    def __call__(self, *args: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
        return run(self.name, *args, env=self.env, stdin=stdin, cwd=cwd)

    def has(self, kind: str, name: str) -> bool:
        """Whether an image, network or volume exists."""
        try:
            self(kind, "inspect", name)
        except LabError:
            return False
        return True

    @property
    def systemd_options(self) -> list[str]:
        """What a container needs to boot systemd without being privileged."""
        if self.name == "podman":
            return ["--systemd=always"]
        return [
            "--env=container=docker",
            "--cgroupns=host",
            "--volume=/sys/fs/cgroup:/sys/fs/cgroup:rw",
            "--tmpfs=/run",
            "--tmpfs=/run/lock",
        ]

    @property
    def build_options(self) -> list[str]:
        """Podman's builds ignore default_ulimits, and are faster with one layer."""
        if self.name == "podman":
            return ["--layers=false", *(f"--ulimit={limit}" for limit in _ulimits())]
        return []

    @property
    def removal_options(self) -> list[str]:
        """Kill at once: podman would wait for a clean shutdown."""
        return ["--force", "--time=0"] if self.name == "podman" else ["--force"]


def find_engine(lab: Lab) -> Engine:
    """The engine that FXSTACK_LAB_ENGINE names, or else the first that answers."""
    wanted = os.environ.get("FXSTACK_LAB_ENGINE")
    if wanted and wanted not in ENGINES:
        raise SettingError(f"FXSTACK_LAB_ENGINE must be podman or docker, not {wanted!r}")
    reasons = []
    for name in [wanted] if wanted else ENGINES:
        if shutil.which(name) is None:
            reasons.append(f"{name} is not installed")
            continue
        env = dict(os.environ)
        if name == "podman" and "CONTAINERS_CONF" not in env:
            env["CONTAINERS_CONF"] = str(_write_podman_settings(lab))
        engine = Engine(name, env)
        try:
            engine("ps", "--quiet")
        except LabError as error:
            reasons.append(str(error))
        else:
            return engine
    raise LabError("no container engine works:\n" + "\n".join(reasons))


def _ulimits() -> list[str]:
    """Our own hard limits. Podman's defaults may exceed them, which needs a capability that we may lack."""
    limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    hard = {name: resource.getrlimit(limit)[1] for name, limit in limits.items()}
    # Podman first lowers its own process limit to pid_max.
    if (pid_max := Path("/proc/sys/kernel/pid_max")).exists():
        most = int(pid_max.read_text())
        hard["nproc"] = most if hard["nproc"] == resource.RLIM_INFINITY else min(hard["nproc"], most)
    return [f"{name}={value}:{value}" for name, value in hard.items()]


def _write_podman_settings(lab: Lab) -> Path:
    ulimits = ", ".join(f'"{limit}"' for limit in _ulimits())
    text = f"[containers]\ndefault_ulimits = [{ulimits}]\n"
    if shutil.which("runc"):  # crun fails on hybrid cgroups.
        text += '[engine]\nruntime = "runc"\n'
    lab.state.mkdir(parents=True, exist_ok=True)
    path = lab.state / "containers.conf"
    path.write_text(text)
    return path
