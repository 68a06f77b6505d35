"""What the build steps share: once per prefix, in a scratch folder, with the result in the store."""

import shutil
import tarfile
from pathlib import Path
from typing import Callable

from fxstack._artifacts import Artifact
from fxstack._errors import FxstackError
from fxstack._files import Json, children, sha256_of
from fxstack._node.prefix import Prefix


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
