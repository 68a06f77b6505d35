"""Files named by their SHA-256, on the controller and on nodes alike."""

import os
from pathlib import Path
from typing import NamedTuple, Optional

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, delete, read_record, sha256_of, write_record


class Artifact(NamedTuple):
    file: str
    sha256: str

    @classmethod
    def of(cls, record: Json) -> "Artifact":
        return cls(record["file"], record["sha256"])

    def record(self) -> Json:
        return {"file": self.file, "sha256": self.sha256}


class Store:
    """ROOT/artifacts/SHA256/FILE, and ROOT/built/KEY.json for what was compiled from which inputs."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, artifact: Artifact) -> Path:
        return self.root / "artifacts" / artifact.sha256 / artifact.file

    def has(self, artifact: Artifact) -> bool:
        path = self.path(artifact)
        return path.is_file() and sha256_of(path) == artifact.sha256

    def require(self, artifact: Artifact) -> Path:
        if not self.has(artifact):
            raise FxstackError(f"{artifact.file} is missing or damaged in {self.root}. Run site.yml again.")
        return self.path(artifact)

    def add(self, artifact: Artifact, candidate: Path, origin: str) -> None:
        """Move `candidate`, which lies on the store's file system, in. A wrong hash destroys it."""
        found = sha256_of(candidate)
        if found != artifact.sha256:
            delete(candidate)
            raise FxstackError(
                f"Refused {artifact.file} from {origin}: its SHA-256 is {found}, but {artifact.sha256} "
                "is on record. The source or a proxy altered it; fix that or use another source."
            )
        target = self.path(artifact)
        target.parent.mkdir(parents=True, exist_ok=True)
        candidate.chmod(0o644)
        os.replace(str(candidate), str(target))

    def remember(self, key: str, artifact: Artifact) -> None:
        (self.root / "built").mkdir(parents=True, exist_ok=True)
        write_record(self.root / "built" / f"{key}.json", artifact.record())

    def recorded(self, key: str) -> Optional[Artifact]:
        record = read_record(self.root / "built" / f"{key}.json")
        return Artifact.of(record) if record else None

    def recall(self, key: str) -> Optional[Artifact]:
        """What was built from the inputs `key`, if it is still here and whole."""
        artifact = self.recorded(key)
        return artifact if artifact and self.has(artifact) else None
