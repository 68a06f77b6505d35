"""Git sources on the controller: a name to its commit, and a commit to an archive."""

from __future__ import annotations

import contextlib
import gzip
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Iterator, Mapping
from urllib.parse import urlsplit

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import delete, fingerprint, locked, sha256_of
from fxstack._fetch import retry
from fxstack._fetch.download import Downloader, without_login

COMMIT = r"[0-9a-f]{40}"
TOP = "spack-src"  # the one folder in an archive
_EVERY_REF = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
_SETTINGS = (
    "core.autocrlf=false",
    "url.https://github.com/.insteadOf=git@github.com:",  # some submodules name an SSH address
)
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def resolve(url: str, ref: str, downloader: Downloader) -> str:
    """The full commit that a tag, a branch or the start of a commit names now."""
    if re.fullmatch(COMMIT, ref):
        return ref
    names = [f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}"]
    with _repository(url, downloader) as git:
        lines = git("ls-remote", url, *names, timeout=downloader.patience).splitlines()
        found = {name: commit for commit, name in map(str.split, lines)}
        for name in names:
            if name in found:
                return found[name]
        if re.fullmatch(r"[0-9a-f]{7,39}", ref):
            git("clone", "--quiet", "--bare", "--filter=tree:0", url, "history")
            with contextlib.suppress(FxstackError):
                return git("--git-dir=history", "rev-parse", "--verify", f"{ref}^{{commit}}")
    raise FxstackError(f'{url} has no tag, branch or commit {ref}. Correct "ref".')


def archive(url: str, commit: str, submodules: bool, downloader: Downloader, cache: Store) -> Artifact:
    """The checkout at `commit`, without its history. The same commit always gives the same bytes."""
    if not re.fullmatch(COMMIT, commit):
        raise BadInputError(f"{commit!r} is not a full commit of {without_login(url)}. Give all 40 digits.")
    key = f"git-{commit}-{fingerprint(bool(submodules))}"
    work = cache.root / "partial" / key
    work.parent.mkdir(parents=True, exist_ok=True)
    with locked(work.with_suffix(".lock")):
        known = cache.recall(key)
        if known:
            return known
        delete(work)
        work.mkdir()
        try:
            with _repository(url, downloader, work) as git:
                _check_out(git, commit, submodules)
                _pack(git.folder, work / "archive")
            artifact = Artifact(f"{commit}.tar.gz", sha256_of(work / "archive"))
            cache.add(artifact, work / "archive", url)
        finally:
            delete(work)
        cache.remember(key, artifact)
        return artifact


class _Git:
    def __init__(self, url: str, folder: Path, environment: dict[str, str], downloader: Downloader) -> None:
        self.url, self.folder, self._environment, self._proxy = url, folder, environment, downloader.proxy

    def __call__(self, *arguments: str, timeout: float | None = None) -> str:
        try:
            done = subprocess.run(
                ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
                check=False,
            )
        except FileNotFoundError:
            raise FxstackError(f"{self.url} is a git repository, and git is missing. Install it.") from None
        except subprocess.TimeoutExpired:
            cause = "no answer"
        else:
            if not done.returncode:
                return done.stdout.strip()
            cause = " ".join(done.stderr.split())[-600:].rstrip(".")
        fix = retry.fix(cause, "") + self._proxy.tls_advice(self.url)
        raise FxstackError(self._proxy.redact(f"Cannot fetch {self.url}: {cause}. {fix}"))


@contextlib.contextmanager
def _repository(url: str, downloader: Downloader, within: Path | None = None) -> Iterator[_Git]:
    if not re.match(r"(https?|git|file)://|/", url) or "@" in urlsplit(url).netloc:  # not echoed
        raise BadInputError(
            "A git address must be an http, https, git or file URL, or a full path, with no login in "
            "it. Give a login to git's credential helper."
        )
    local = url.startswith(("/", "file:"))  # a remote repository may not name this host's files
    if downloader.offline and not local:
        raise FxstackError(
            f"{url} is not in the bundle, and nothing is downloaded. Make a bundle that has it."
        )
    protocols = ([] if downloader.offline else ["http", "https", "git"]) + (["file"] if local else [])
    with tempfile.TemporaryDirectory(dir=within) as folder:
        plain = _Git(url, Path(folder), _environment(os.environ, protocols), downloader)
        plain("init", "--quiet", "checkout")
        with downloader.environment(url, ca_files=_own_cas(plain)) as variables:
            yield _Git(url, Path(folder, "checkout"), _environment(variables, protocols), downloader)


def _own_cas(git: _Git) -> list[str]:
    """What git was told to trust, which our bundle would hide."""
    files = [os.environ.get(name, "") for name in ("GIT_SSL_CAINFO", "GIT_PROXY_SSL_CAINFO")]
    with contextlib.suppress(FxstackError):  # not set
        files.append(git("-C", "checkout", "config", "--path", "--get-urlmatch", "http.sslCAInfo", git.url))
    return files


def _environment(inherited: Mapping[str, str], protocols: list[str]) -> dict[str, str]:
    return {
        **{name: value for name, value in inherited.items() if name not in _OTHER_REPOSITORY},
        "GIT_ALLOW_PROTOCOL": ":".join(protocols),
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": "600",
    }


def _check_out(git: _Git, commit: str, submodules: bool) -> None:
    git("remote", "add", "origin", git.url)
    try:
        git("fetch", "--quiet", "--depth=1", "origin", commit)
    except FxstackError:  # not every server gives out a single commit
        git("fetch", "--quiet", "origin", *_EVERY_REF)
    try:
        git("checkout", "--quiet", "--detach", commit)
    except FxstackError:
        raise FxstackError(f"{git.url} has no commit {commit}. Name a repository that has it.") from None
    if submodules:
        git("submodule", "--quiet", "update", "--init", "--recursive")


def _pack(folder: Path, target: Path) -> None:
    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return None if member.name.endswith("/.git") else member

    with target.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:  # noqa: SIM117
        with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
            tar.add(folder, TOP, filter=plain)
