"""`fx-tensorflow` by real Spack, clang and bazel, on a small workspace in TensorFlow's place."""

import json
import os
import ssl
import subprocess

import pytest

from fxstack._node.build import build_report
from tests.support import output, real_bazel, write
from tests.support.web import Server, certify
from tests.support.workspaces import Site, commit

pytestmark = pytest.mark.builds
HOST = os.uname().machine


class Build:
    """TensorFlow's source is a branch with no commit on record, and there is no list of downloads."""

    def __init__(self, spack, server: Server, program: str) -> None:
        self.spack, self.site, self.source = spack, Site(spack.folder, server), spack.folder / "tensorflow"
        self.site.folder, self.bazel = spack.clone / "stacks/tf2.20", spack.folder / "bazel"
        version = real_bazel.install(program, self.bazel)
        packages = spack.site("gcc")
        if "llvm" not in packages:
            pytest.skip("needs clang 16 or later")
        for name, number in (("bazel", version), ("patchelf", "0.17.2")):
            packages[name] = {
                "externals": [{"spec": f"{name}@={number}", "prefix": str(self.bazel)}],
                "buildable": False,
            }
        spack.configure("packages", packages)
        for lock in self.site.folder.glob("lock.*.json"):
            record = json.loads(lock.read_text())
            record["packages"] = [p for p in record["packages"] if p["name"] in ("pip", "six", "tensorflow")]
            lock.write_text(json.dumps(record))
        self.commit = commit(self.source, real_bazel.workspace(self.site, spack.folder))
        # Spack's own patches are for the real versions.
        self.site.source("tensorflow", version="2.99.0", git=self.source.as_uri(), ref="main", commit=None)
        self.site.source("bazel", **{**self.site.read("bazel"), "version": version})
        manifest = {"spack": {"specs": ["fx-tensorflow stack=tf2.20"], "view": False}}
        self.environment = write(spack.folder / "environment/spack.yaml", json.dumps(manifest)).parent
        spack.variables.update(
            GIT_ALLOW_PROTOCOL="file:https", FXSTACK_BAZEL_CACHE=str(spack.folder / "lasting")
        )
        spack("install", "fx-wheels", "fx-build-wheels")  # while the package index can be reached

    def __call__(self, *arguments) -> str:
        return self.spack("-e", self.environment, *arguments)

    def root(self) -> dict:
        lock = json.loads((self.environment / "spack.lock").read_text())
        return lock["concrete_specs"][lock["roots"][0]["hash"]]

    def sum(self) -> str:
        (program,) = self.spack.store.glob(f"*/fx-tensorflow-*-{self.root()['hash']}/lib/*/*/tensorflow/sum")
        assert "clang version" in output("readelf", "--string-dump=.comment", program)
        program.chmod(0o755)
        return output(program)


@pytest.fixture(scope="module")
def build(spack):
    certificates, tls = certify(spack.folder / "tls"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    with Server(
        tls
    ) as server, real_bazel.loopback_only() as variables, pytest.MonkeyPatch.context() as patch:
        made = Build(spack, server, real_bazel.programs()[0])
        variables.update(dict.fromkeys(("SSL_CERT_FILE", "GIT_SSL_CAINFO"), str(certificates / "ca.pem")))
        for name, value in {**variables, "PATH": f"{made.bazel}/bin:{os.environ['PATH']}"}.items():
            patch.setenv(name, value)
        yield made


def test_a_failure_ends_with_a_report_and_the_next_job_downloads_no_archive_again(build):
    routes, requests = build.site.server.routes, build.site.server.requests
    missing = routes.pop("/named.tar.gz")
    assert f"commit={build.commit}" in build("concretize")
    failed = build.spack.attempt("-e", build.environment, "install")
    report = build_report.find(failed.stdout + failed.stderr)
    assert "fx-tensorflow@2.99.0" in report, failed.stdout + failed.stderr
    for words in ("compiler: llvm@", "Spack 1.", "ERROR", "named.tar.gz"):
        assert words in report
    assert (len(report.splitlines()) < 16, str(build.spack.folder / "stage") in report) == (True, False)

    routes["/named.tar.gz"] = missing
    assert "/outer.tar.gz" in dict(requests)
    requests.clear()
    build("install")
    assert build.sum() == real_bazel.SUM
    assert "/outer.tar.gz" not in dict(requests)


def test_the_commit_is_kept_though_the_branch_moves(build):
    before = build.root()
    assert before["parameters"]["commit"] == build.site.read("tensorflow")["commit"] == build.commit
    commit(build.source, {"news": "later"})
    build("concretize", "--force")
    assert build.root()["hash"] == before["hash"]


def test_after_pin_a_mirror_is_enough(build):
    assert build.site.pin(arch=HOST) == ["tensorflow-downloads"]
    build("concretize", "--force")
    mirror = build.spack.folder / "mirror"
    config = json.loads((build.spack.folder / "config/config.yaml").read_text())["config"]
    build.spack.configure("config", {**config, "source_cache": str(build.spack.folder / "empty")})
    build("mirror", "create", "--directory", mirror, "fx-tensorflow")
    subprocess.run(["rm", "-rf", build.source, build.spack.folder / "empty"], check=True)
    build.spack.configure("mirrors:", {"carried-in": mirror.as_uri()})
    build.site.server.routes.clear()
    build.site.server.requests.clear()
    build("install", "--no-cache")
    assert (build.sum(), build.site.server.requests) == (real_bazel.SUM, [])
