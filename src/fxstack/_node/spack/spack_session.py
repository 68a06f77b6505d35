"""Running Spack for one build, with fxstack's settings alone and none of the user's."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import Iterator

from fxstack._core.files import Json, read_record, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import Log, attempt, clean_environment
from fxstack._node.facts.spack_facts import BUILTIN
from fxstack._node.spack import spack_files


class Session:
    def __init__(self, layout: spack_files.Layout, scratch: Path, log: Log) -> None:
        self.layout, self.scratch, self.log = layout, scratch, log
        self.description = read_record(layout.description)
        self.environment = layout.build / "stacks" / self.description["stack"]
        self.stage = scratch / "stage"
        self.keys = scratch / "gpg"  # gpg's sockets need a short path on a local disk
        self.keys.mkdir(mode=0o700)
        (scratch / "config").mkdir()
        for section, content in self._configuration().items():
            text = json.dumps({section: content})
            write_atomically(scratch / "config" / f"{section.rstrip(':')}.yaml", text.encode())

    def spack(self, *arguments: object) -> None:
        own = ("SPACK_DISABLE_LOCAL_CONFIG", "SPACK_USER_CACHE_PATH", "SPACK_GNUPGHOME")
        users = [name for name in os.environ if name.startswith("SPACK_") and name not in own]
        self.log.run(
            *("env", *(f"--unset={name}" for name in users)),
            *self.description.get("launcher", [sys.executable]),
            self._tool("spack") / "bin/spack",
            *("--color=never", "--config-scope", self.scratch / "config", *arguments),
            PYTHONPATH=":".join(str(self.layout.tools / name) for name in self.description["solver"]),
            PYTHONNOUSERSITE="1",
            GIT_ALLOW_PROTOCOL="file",  # the controller resolves branches; a node may have no route out
            SPACK_DISABLE_LOCAL_CONFIG="true",
            SPACK_USER_CACHE_PATH=str(self.layout.state),
            SPACK_GNUPGHOME=str(self.keys),
            TMPDIR=str(self.scratch),
        )

    def in_environment(self, *arguments: object) -> None:
        self.spack("--env-dir", self.environment, *arguments)

    def gpg(self, *arguments: object) -> None:
        self.log.run("gpg", "--homedir", self.keys, "--batch", "--yes", *arguments)

    def describe(self) -> Json:
        """What spack_repo/fxstack/describe.py says of the concrete environment."""
        answer = self.scratch / "described.json"
        self.in_environment("python", self.layout.build / "spack_repo/fxstack/describe.py", answer)
        return dict(json.loads(answer.read_text()))

    def _tool(self, name: str) -> Path:
        return Path(self.layout.tools, self.description[name])  # an adopted one's path is absolute

    def _configuration(self) -> Json:
        layout = self.layout
        config = {
            "install_tree": {"root": str(layout.store), "padded_length": spack_files.PADDED_LENGTH},
            "build_stage:": [str(self.stage)],
            "source_cache": str(layout.sources),
            "misc_cache": str(layout.state / "cache"),
            "locks": True,
        }
        repositories = {
            "fxstack": layout.build / "spack_repo/fxstack",
            "builtin": self._tool("packages") / BUILTIN,
        }
        return {
            "config": config,
            "bootstrap": {"enable": True, "sources:": []},  # disabled, it would not even look for gpg
            "repos:": {name: str(path) for name, path in repositories.items()},
            "mirrors:": {"fxstack": {"url": layout.cache.as_uri(), "source": False, "signed": True}},
            "upstreams:": {},
            "packages": self.description["site"],
            "view": False,
        }


@contextlib.contextmanager
def start(prefix: Prefix, key: str, build_dir: str, name: str, job: str) -> Iterator[Session]:
    with spack_files.lock(prefix), prefix.scratch("spack", build_dir) as scratch:
        session = Session(spack_files.Layout(prefix, key), scratch, prefix.log(name, job))
        try:
            yield session
        finally:
            attempt(["gpgconf", "--kill", "all"], environment=clean_environment(GNUPGHOME=str(session.keys)))
