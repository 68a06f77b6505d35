"""What the builds share: once per prefix, in a scratch folder, with the result in the store."""

import re
import shutil
import tarfile
from pathlib import Path
from typing import Callable, Optional

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, children, sha256_of
from fxstack._core.prefix import Prefix


def once(prefix: Prefix, job: str, key: str, build_dir: str, make: Callable[[Path], Path]) -> Json:
    with prefix.lock(f"{job}-{prefix.arch}"):
        artifact = prefix.store.recall(key)
        if not artifact:
            with prefix.scratch(job, build_dir) as work, prefix.scratch(job + "-result") as landing:
                product = make(work)
                artifact = Artifact(product.name, sha256_of(product))
                shutil.copyfile(str(product), str(landing / product.name))
                prefix.store.add(artifact, landing / product.name, "the build")
            prefix.store.remember(key, artifact)
    return artifact.record()


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack a checked archive as this user's own files. Returns its one top folder."""
    folder.mkdir()
    with tarfile.open(str(archive)) as tar:
        for member in tar:
            if member.name.startswith("/") or ".." in member.name.split("/"):
                raise FxstackError(f"{archive.name} would write outside its folder: {member.name}.")
            member.uid, member.gid = folder.stat().st_uid, folder.stat().st_gid
            member.uname = member.gname = ""
            member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
            tar.extract(member, str(folder))
    return children(folder)[0]


def percent_done(prefix: Prefix, job: str) -> Optional[int]:
    """Of a build that another call is running, if CMake drives it."""
    marks = re.findall(rb"\[ *(\d+)%\] ", prefix.log_file(job).read_bytes())
    return int(marks[-1]) if marks else None
