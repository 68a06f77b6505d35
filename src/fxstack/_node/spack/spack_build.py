"""The spack provider's work that needs the target's own processor. Each call resumes where it stopped."""

import json
import re
from pathlib import Path
from typing import Dict, List

from fxstack._core.boot import PROGRESS
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, read_record, sha256_of, write_atomically
from fxstack._core.prefix import MANIFEST, Prefix
from fxstack._core.process import Log, tail
from fxstack._core.progress import reporting
from fxstack._node.build import build_report
from fxstack._node.release import install
from fxstack._node.spack import spack_release, spack_session
from fxstack._node.spack.spack_session import Session

_REPORT_SECONDS = 300


def concretize(prefix: Prefix, key: str, build_dir: str) -> Json:
    with spack_session.start(prefix, key, build_dir, "spack-concretize", "Concretizing") as session:
        if not (session.environment / "spack.lock").exists():
            session.in_environment("concretize", "--force")
        return session.describe()


def build(prefix: Prefix, key: str, build_dir: str, packages: List[Json], jobs: int) -> None:
    for package in packages:
        if Path(package["prefix"], ".spack/install_times.json").exists():  # by an earlier job
            continue
        print(f"{PROGRESS}{package['label']}", flush=True)
        name, title = f"spack-{package['name']}", f"Building {package['name']}@{package['version']}"
        with spack_session.start(prefix, key, build_dir, name, title) as session:
            options = ("--verbose", "--fail-fast", "--only-concrete", "--use-buildcache=never")
            try:
                with reporting(lambda: _bazel_progress(session.log.path), _REPORT_SECONDS):
                    session.in_environment("install", *options, f"--jobs={jobs}", f"/{package['hash']}")
            except FxstackError as error:
                raise FxstackError(_explain(session, title, error)) from None


def _bazel_progress(log: Path) -> str:
    """Shows that a job got further, though TensorFlow may need several."""
    counts = re.findall(rb"\[([\d,]+) / ([\d,]+)\]", log.read_bytes()[-65536:])
    return (b"bazel: %s of %s actions" % counts[-1]).decode() if counts else ""


def _explain(session: Session, title: str, error: FxstackError) -> str:
    """The build's own last lines say more than the excerpt of the recipe that Spack prints after them."""
    outputs = [
        log.read_text(encoding="utf-8", errors="replace")
        for log in session.stage.glob("**/spack-build-out.txt")
    ]
    said = session.log.path.read_text(encoding="utf-8", errors="replace")
    cause = [*re.findall(r"(?m)^==> Error: .*", said)[:1], build_report.find(said)]
    text = str(error)
    if any(outputs):
        text = f"{title} failed. The end of its log, all of which is in {session.log.path}:\n"
        text += "\n".join([tail(outputs[0]), *filter(None, cause)])
    return f"{text}\nCorrect the cause and run again: the build goes on from this package."


def push(prefix: Prefix, key: str, build_dir: str) -> Json:
    """Sign the release's packages into the cache. Returns what another node needs to install them."""
    with spack_session.start(prefix, key, build_dir, "spack-push", "Filling the binary cache") as session:
        layout, public = session.layout, session.scratch / "public-key"
        _load_signing_key(session)
        session.gpg("--armor", "--output", public, "--export")
        needed = [package for package in session.describe()["packages"] if package["runs"]]
        manifests = [_manifest(layout.cache, package) for package in needed]
        _drop_foreign(session, manifests)
        session.in_environment(
            "buildcache", "push", "--signed", "--private", "--update-index", "--fail-fast", "fxstack"
        )
        files = [layout.cache / "v3/layout.json", *manifests]
        files += [
            layout.cache / "blobs/sha256" / digest[:2] / digest
            for file in manifests
            for digest in _blobs(file)
        ]
        return {
            "public_key": public.read_text(),
            "lock": (session.environment / "spack.lock").read_text(),
            "binaries": {
                str(file.relative_to(layout.cache)): {"file": file.name, "sha256": sha256_of(file)}
                for file in files
            },
        }


def _load_signing_key(session: Session) -> None:
    kept, exported = session.layout.secret_key, session.scratch / "secret-key"
    if kept.exists():
        session.gpg("--import", kept)
        return
    unlocked = ("--pinentry-mode=loopback", "--passphrase=")
    session.gpg(*unlocked, "--quick-generate-key", "fxstack binary cache", "rsa3072", "sign", "never")
    session.gpg(*unlocked, "--output", exported, "--export-secret-keys")
    write_atomically(kept, exported.read_bytes(), 0o600)


def _drop_foreign(session: Session, manifests: List[Path]) -> None:
    """Spack would keep what another build host signed, though only this one's key goes with the build."""
    for manifest in filter(Path.exists, manifests):
        try:
            session.gpg("--verify", manifest)
        except FxstackError:
            manifest.unlink()


def _manifest(cache: Path, package: Json) -> Path:
    return cache / "v3/manifests/spec/{name}/{name}-{version}-{hash}.spec.manifest.json".format(**package)


def _blobs(manifest: Path) -> List[str]:
    signed = manifest.read_text()
    return [
        blob["checksum"] for blob in json.JSONDecoder().raw_decode(signed[signed.index("{") :])[0]["data"]
    ]


def release(
    prefix: Prefix, key: str, build_dir: str, public_key: str, own: Json, sources: Dict[str, str]
) -> bool:
    """Install from the cache, never by compiling, and put the release on top."""
    with spack_session.start(prefix, key, build_dir, "spack-install", "Installing from the cache") as session:
        write_atomically(session.scratch / "public-key", public_key.encode())
        session.spack("gpg", "trust", session.scratch / "public-key")
        session.in_environment("install", "--only-concrete", "--cache-only", "--fail-fast")
        built = read_record(Path(session.describe()["packages"][-1]["prefix"], MANIFEST))
        manifest = {**built, **own}

        def fill(path: Path, log: Log) -> None:
            spack_release.assemble(path, manifest, sources, log)

        return install.once(prefix, manifest["name"], fill)
