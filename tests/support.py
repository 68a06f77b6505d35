"""What several test files build with: wheels, a web server, a local node and a small cluster."""

from __future__ import annotations

import copy
import hashlib
import http.server
import os
import shutil
import socketserver
import ssl
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path
from typing import Any, Callable

import pytest

from fxstack import _remote, _stack
from fxstack._artifacts import Artifact, Store
from fxstack._deploy import settings, survey
from fxstack._deploy.context import Cluster, Context
from fxstack._files import Json, write_record
from fxstack._node.prefix import Prefix

REPO = Path(__file__).resolve().parents[1]
SPECS = settings.specs(REPO / "roles")
ARCH = os.uname().machine
GIB = 1 << 30
PATIENCE = 120  # seconds; only turns a hang into a failure


def tool(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    return found or pytest.skip(f"needs {name}")


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, check=False, **options)


def output(*command: object, **options: Any) -> str:
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip("\n")


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def write(path: Path, content: str | bytes = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def script(path: Path, body: str) -> Path:
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def edit(path: Path, old: str, new: str) -> None:
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def tree(folder: Path) -> dict[str, object]:
    """Every path below `folder`, with a file's bytes or a link's target."""

    def content(path: Path) -> object:
        return os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def mode(path: Path) -> int:
    return path.stat().st_mode & 0o777


def artifact_of(file: str, content: bytes) -> Artifact:
    return Artifact(file, hashlib.sha256(content).hexdigest())


def stock(store: Store, file: str, content: bytes) -> Artifact:
    artifact = artifact_of(file, content)
    write(store.path(artifact), content)
    return artifact


def wheel(
    folder: Path,
    name: str,
    version: str = "1.0",
    tag: str = "py3-none-any",
    requires: tuple[str, ...] = (),
    files: dict[str, str | bytes] | None = None,
) -> Path:
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    members = {
        **(files or {f"{name.replace('-', '_')}.py": f"VERSION = {version!r}\n"}),
        f"{stem}.dist-info/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""]),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    members[record] = "".join(f"{member},,\n" for member in [*members, record])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(zipfile.ZipInfo(member), content)
    return path


def fake_release(prefix: Prefix, name: str, *packages: Artifact) -> Path:
    """A complete release with no venv in it."""
    path = prefix.releases / name
    prefix.claim(path)
    write(path / "bin/python")
    write_record(path / "manifest.json", {"name": name, "packages": [p.record() for p in packages]})
    return path


class Reply:
    """`cut` hangs up half-way and `stall` waits there. With `ranges`, a Range header is obeyed."""

    def __init__(
        self,
        body: bytes = b"",
        status: int = 200,
        cut: bool = False,
        ranges: bool = False,
        stall: threading.Event | None = None,
        **headers: str,
    ) -> None:
        self.body, self.status, self.cut, self.headers = body, status, cut, headers
        self.ranges, self.stall = ranges, stall

    def part(self, wanted: str) -> Reply:
        first, last = wanted.partition("=")[2].split("-")
        start, size = int(first), len(self.body)
        if start >= size:
            return Reply(status=416, **{"Content-Range": f"bytes */{size}"})
        body = self.body[start : int(last or size) + 1]
        span = f"bytes {start}-{start + len(body) - 1}/{size}"
        return Reply(body, 206, self.cut, stall=self.stall, **{"Content-Range": span})


_OPENSSL_CONF = """
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
subjectAltName = IP:127.0.0.1
authorityKeyIdentifier = keyid
"""


def certify(folder: Path) -> Path:
    """Fill it with a private CA (ca.pem) and what that signed for loopback (server.pem, server.key)."""
    openssl = tool("openssl")
    write(folder / "conf", _OPENSSL_CONF)
    new_key = "req -config conf -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for command in (
        f"{new_key} -x509 -extensions ca -subj /CN=fxstack-test-ca -keyout ca.key -out ca.pem",
        f"{new_key} -subj /CN=loopback -keyout server.key -out request",
        "x509 -req -in request -CA ca.pem -CAkey ca.key -set_serial 2 -extfile conf -extensions server "
        "-out server.pem",
    ):
        output(openssl, *command.split(), cwd=folder)
    return folder


class Server:
    """Serves `routes` on loopback. A list of replies is used up in order, and its last one repeats."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.routes: dict[str, bytes | list[Reply]] = {}
        self.requests: list[tuple[str, Any]] = []
        self.peers: list[str] = []  # the address that each request came from
        owner = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                owner.requests.append((self.path, self.headers))
                owner.peers.append(self.client_address[0])
                route = owner.routes.get(self.path, [Reply(status=404)])
                replies = [Reply(route)] if isinstance(route, bytes) else route
                reply = replies.pop(0) if len(replies) > 1 else replies[0]
                if reply.ranges and self.headers["Range"]:
                    reply = reply.part(self.headers["Range"])
                self.send_response(reply.status)
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", str(len(reply.body)))
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command == "GET":
                    half = reply.cut or reply.stall
                    self.wfile.write(reply.body[: len(reply.body) // 2] if half else reply.body)
                    if reply.stall:
                        reply.stall.wait(PATIENCE)

            def do_HEAD(self) -> None:
                self.do_GET()

            def log_message(self, *_: object) -> None:
                pass

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Server:
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def url_as(self, login: str) -> str:
        return self.url.replace("://", f"://{login}@")

    def publish(self, *files: Path) -> None:
        """Add files to a PEP 503 index at /simple."""
        for file in files:
            content, page = file.read_bytes(), f"/simple/{file.name.split('-')[0].replace('_', '-')}/"
            self.routes[f"/files/{file.name}"] = content
            target = f"../../files/{file.name}#sha256={hashlib.sha256(content).hexdigest()}"
            self.routes[page] = self.routes.get(page, b"") + f'<a href="{target}">{file.name}</a>\n'.encode()


class LocalConnection:
    """This machine as a node. `login` is shell code that runs first, as a profile would."""

    def __init__(self, login: str = "") -> None:
        self.login = login

    def run(self, command: str, stdin: bytes | None, become: bool) -> tuple[int, str, str]:
        argv = ["sh", "-c", f"{self.login}\n{command}"]
        done = subprocess.run(argv, input=stdin or b"", capture_output=True, timeout=PATIENCE, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def put(self, source: Path, target: str) -> None:
        shutil.copyfile(source, target)

    def get(self, source: str, target: Path) -> None:
        shutil.copyfile(source, target)


def call(prefix: Prefix, step: str, login: str = "", **arguments: object) -> Any:
    return _remote.call(LocalConnection(login), str(prefix.root), prefix.arch, step, **arguments)


OPEN_MPI = {
    "kind": "openmpi",
    "root": "/usr/lib64/openmpi",
    "version": "4.1.1",
    "launcher": "/usr/lib64/openmpi/bin/mpirun",
    "include_dirs": ["/usr/include/openmpi-aarch64"],
    "library_dirs": ["/usr/lib64/openmpi/lib"],
    "libraries": ["mpi"],
}
FUJITSU_MPI = {
    "kind": "fujitsu",
    "root": "/opt/FJSVstclanga/cp-1.0.21.01",
    "version": "4.0.1",
    "launcher": "/opt/FJSVstclanga/cp-1.0.21.01/bin/mpirun",
    "include_dirs": ["/opt/FJSVstclanga/cp-1.0.21.01/include/mpi/fujitsu"],
    "library_dirs": ["/opt/FJSVstclanga/cp-1.0.21.01/lib64"],
    "libraries": ["mpi"],
}
PLATFORM_PYTHON = {"version": "3.6.8", "path": "/usr/libexec/platform-python3.6"}
PYTHON_311 = {"version": "3.11.13", "path": "/usr/bin/python3.11"}
GCC_8 = {"cc": "/usr/bin/gcc", "cxx": "/usr/bin/g++", "version": "8.5.0"}
GCC_12 = {
    "cc": "/opt/rh/gcc-toolset-12/root/usr/bin/gcc",
    "cxx": "/opt/rh/gcc-toolset-12/root/usr/bin/g++",
    "version": "12.2.1",
}


def _folder(path: str) -> Json:
    return {
        "path": path,
        "real": path,
        "writable": True,
        "device": 1,
        "free": 100 * GIB,
        "closed_to_others": None,
        "closed_to_job_user": None,
        "foreign_owner": None,
        "fs": "xfs",
        "noexec": False,
    }


_HEALTHY = {
    "hostname": "cn1",
    "home": "/root",
    "arch": "aarch64",
    "os": {
        "id": "rhel",
        "name": "Red Hat Enterprise Linux 8.10 (Ootpa)",
        "family": "el",
        "major": "8",
        "release": "8.10",
    },
    "glibc": "2.28",
    "a64fx": True,
    "page_size": 65536,
    "cpus": 48,
    "memory_available": 28 * GIB,
    "root": True,
    "job_user": {"name": "trainer", "uid": 1000, "groups": [1000], "home_fs": "xfs", "is_caller": False},
    "paths": {"prefix": _folder("/opt/fxstack"), "build": _folder("/var/tmp"), "temp": _folder("/tmp")},
    "tools": ["make", "patch", "ssh"],
    "git": "2.43.5",
    "pythons": [PLATFORM_PYTHON, PYTHON_311],
    "adopted_python": None,
    "compilers": [GCC_8, GCC_12],
    "mpis": [OPEN_MPI],
    "firewalld": False,
    "selinux_enforcing": False,
    "selinux_nfs_homes": False,
    "infiniband": True,
    "memlock": None,
    "host_keys": [],
    "deployed": False,
    "install": {
        "current": None,
        "previous": None,
        "since": None,
        "training": None,
        "releases": [],
        "pythons": [],
        "generation": 0,
        "repairs": 0,
        "kernels": {},
    },
    "time": 1_700_000_000.0,
}


def facts(**changes: object) -> Json:
    """A healthy A64FX node on EL8. `paths__prefix__free=0` changes a nested fact."""
    result = copy.deepcopy(_HEALTHY)
    for name, value in changes.items():
        *parents, last = name.split("__")
        place: Any = result
        for parent in parents:
            place = place[parent]
        assert last in place, f"{name} is not a fact"
        place[last] = copy.deepcopy(value)
    return result


def resolved(**variables: object) -> Json:
    given = {f"fxstack_{name}": value for name, value in variables.items()}
    return settings.resolve(SPECS, given, given.__getitem__)


def probed(node: Json, **changes: object) -> Json:
    """What survey.probe registers for a node with default settings."""
    return {
        "facts": node,
        "clock_skew": 0.0,
        "name": node["hostname"],
        "stack": str(_stack.SHIPPED / _stack.DEFAULT),
        "mpi": "auto",
        "needs_mpi": False,
        "adopts_python": False,
        "wants_to_build": False,
        "kernels": "auto",
        **changes,
    }


class Play:
    """Surveyed hosts and what their tasks registered, as the action plugin hands them to steps."""

    def __init__(self, nodes: dict[str, Json], compute: tuple[str, ...] = (), **variables: object) -> None:
        self.settings, self.compute = resolved(**variables), list(compute)
        self.lost: list[str] = []
        self.registered = {
            host: {"probe": probed(node, name=host, kernels=self.settings["kernels"])}
            for host, node in nodes.items()
        }
        self.register("plan", survey.plan(self.on(next(iter(nodes)))))

    def register(self, name: str, result: Json, *hosts: str) -> None:
        for host in hosts or self.registered:
            self.registered[host][name] = result

    def on(self, host: str, check: bool = False) -> Context:
        cluster = Cluster(
            live=[name for name in self.registered if name not in self.lost],
            lost=self.lost,
            inventory=list(self.registered),
            compute=self.compute,
            recall=lambda other, name: self.registered[other].get(name, {}),
        )
        return Context(host, LocalConnection(), self.settings, cluster, check)
