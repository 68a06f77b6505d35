"""A stack: what to have, read from NAME/stack.yml."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from fxstack._core import stack_files
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError, suggest
from fxstack._core.files import Json, read_record
from fxstack._stacks import shipped, yaml_file

FORMAT = 1
DEFAULT = "tf2.20"
ARCHITECTURES = ("x86_64", "aarch64")
EXTRAS = "extra-packages.json"  # in a stack that _stacks/extras.py has extended
SHIPPED = shipped.ROOT / "stacks"
SHARED = SHIPPED / "shared"

_MINOR = (r"\d+\.\d+", "a version with two parts, such as 3.11")
_VERSION = (r"\d+(\.\d+)+", "a version such as 1.2.3")
REQUIREMENT = (r"[A-Za-z0-9][^\n@/]*", "a requirement such as numpy>=2")
_PIN = (r"[A-Za-z0-9][\w.-]*==\d[\w.!+]*", "a name and one version, such as numpy==1.18.4")


@dataclass(frozen=True)
class PythonSource:
    version: str
    url: str
    sha256: str

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.url.rpartition("/")[2], self.sha256)


@dataclass(frozen=True)
class SpackPackages:
    """The Python packages of the source build. Pins map a normalised name to a version."""

    platforms: list[str]
    packages: dict[str, str]
    from_git: dict[str, str]
    build_packages: list[str]


@dataclass(frozen=True)
class Stack:
    folder: Path
    platforms: list[str]
    glibc: str
    gcc_minimum: int
    python: str
    python_source: PythonSource
    packages: list[str]
    build_packages: list[str]
    horovod: str
    horovod_patches: list[Path]
    environment: dict[str, str]
    overrides: list[str]
    spack: SpackPackages | None
    sample_packages: list[tuple[str, str]]  # names and versions
    kernels: Path | None  # the folder of an op library's Makefile and sources
    verify: Json | None  # the programs that must start, and the packages that need not import
    extra_packages: list[str]  # those of `packages` that a site's inventory has added

    @property
    def name(self) -> str:
        return self.folder.name

    def files(self) -> dict[str, Path]:
        """All that a copy of the stack needs, by its path in that copy."""
        found = {str(file.relative_to(self.folder)): file for file in shipped.files_in(self.folder)}
        used = [*self.horovod_patches, *(shipped.files_in(self.kernels) if self.kernels else [])]
        return {**found, **{self.name_of(file): file for file in used if SHARED in file.parents}}

    def copy_to(self, folder: Path) -> None:
        for name, file in self.files().items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)

    def name_of(self, file: Path) -> str:
        return os.path.relpath(file, SHIPPED if SHARED in file.parents else self.folder)

    def platforms_for(self, provider: str) -> list[str]:
        return self.spack.platforms if provider == "spack" and self.spack else self.platforms

    def requirements(self) -> Json:
        """What checks ask of any node for this stack."""
        return {
            "stack": self.name,
            "platforms": self.platforms,
            "glibc": self.glibc,
            "gcc_minimum": self.gcc_minimum,
            "python_version": self.python,
        }


def find(name: str) -> Stack:
    """A shipped stack by name, or a site's own by the path of its folder."""
    if "/" in name:
        folder = Path(name).expanduser().resolve()
        return _load(folder.parent if folder.name == "stack.yml" else folder)
    names = sorted(file.parent.name for file in SHIPPED.glob("*/stack.yml"))
    if name not in names:
        raise BadInputError(
            f"There is no stack {name!r}. {suggest(name, names)} For your own, give its folder: ./{name}"
        )
    return _load(SHIPPED / name)


def _load(folder: Path) -> Stack:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", folder.name):
        raise BadInputError(
            f"{folder}: a stack's name takes letters, digits and ._- only. Rename the folder."
        )
    document = yaml_file.load(folder / "stack.yml")
    version = document.get("format")
    if version and int(version.text(r"[1-9]\d*", "a whole number")) > FORMAT:
        version.refuse(f"is newer than {FORMAT}, the last that this fxstack reads. Update fxstack.")
    top = document.mapping(
        ["format", "platforms", "glibc", "gcc_minimum", "python", "packages", "build_packages", "horovod"],
        ["description", "environment", "overrides", "spack", "sample_packages", "kernels", "verify"],
    )
    python = top["python"].mapping(["version", "source"])
    minor = python["version"].text(*_MINOR)
    source = python["source"].mapping(["version", "url", "sha256"])
    horovod = top["horovod"].mapping(["version"], ["patches"])
    extras = read_record(folder / EXTRAS) or {"packages": []}
    return Stack(
        folder=folder,
        platforms=extras.get("platforms") or _platforms(top["platforms"]),
        glibc=top["glibc"].text(r"2\.\d+", "a version such as 2.28"),
        gcc_minimum=int(top["gcc_minimum"].text(r"\d+", "a major version such as 11")),
        python=minor,
        python_source=PythonSource(
            version=source["version"].text(re.escape(minor) + r"\.\d+", f"a release of Python {minor}"),
            url=source["url"].text(r"(https?|file)://\S*/[\w.+~-]+", "the URL of a tar file"),
            sha256=source["sha256"].text(r"[0-9a-fA-F]{64}", "64 hexadecimal digits").lower(),
        ),
        packages=[item.text(*REQUIREMENT) for item in top["packages"].items()] + extras["packages"],
        build_packages=[item.text(*REQUIREMENT) for item in top["build_packages"].items()],
        horovod=horovod["version"].text(*_VERSION),
        horovod_patches=[_patch(folder, item) for item in horovod["patches"].items()],
        environment=_environment(top["environment"]),
        overrides=[item.text(*REQUIREMENT) for item in top["overrides"].items()],
        spack=_spack(top["spack"]) if top["spack"].entries() else None,
        sample_packages=list(map(_pin, top["sample_packages"].items())),
        kernels=_kernels(folder, top["kernels"]),
        verify=_verify(top["verify"]) if top["verify"].entries() else None,
        extra_packages=extras["packages"],
    )


def _verify(field: yaml_file.Field) -> Json:
    section = field.mapping([], ["programs", "skip_imports"])
    command = (r"[\w.-]+( +[^\s'\"\\]+)*", "a program of the release and its arguments, without quotes")
    return {
        "programs": [item.text(*command) for item in section["programs"].items()],
        "skip_imports": [
            item.text(r"\w+", "the name of a package") for item in section["skip_imports"].items()
        ],
    }


def _pin(item: yaml_file.Field) -> tuple[str, str]:
    name, version = item.text(*_PIN).split("==")
    return re.sub(r"[-_.]+", "-", name).lower(), version


def _spack(field: yaml_file.Field) -> SpackPackages:
    section = field.mapping(["platforms", "packages"], ["from_git", "build_packages"])
    pins: dict[str, dict[str, str]] = {"packages": {}, "from_git": {}}
    for key, found in pins.items():
        for item in section[key].items():
            name, version = _pin(item)
            if name == "horovod":
                item.refuse("names Horovod, whose version is horovod.version. Take it out.")
            if any(name in earlier for earlier in pins.values()):
                item.refuse(f"names {name} a second time. Keep one.")
            found[name] = version
    return SpackPackages(
        platforms=_platforms(section["platforms"]),
        packages=pins["packages"],
        from_git=pins["from_git"],
        build_packages=[item.text(*REQUIREMENT) for item in section["build_packages"].items()],
    )


def _platforms(field: yaml_file.Field) -> list[str]:
    if not field.items():
        field.refuse(f"is empty. List some of: {', '.join(ARCHITECTURES)}.")
    names = [item.text(".+", "an architecture").lower() for item in field.items()]
    for item, name in zip(field.items(), names):
        if name not in ARCHITECTURES:
            item.refuse(f"is not an architecture. {suggest(name, ARCHITECTURES)}")
    return names


def _patch(folder: Path, field: yaml_file.Field) -> Path:
    path = stack_files.locate(folder, field.text(), SHIPPED)
    if not path.is_file():
        present = [str(found.relative_to(folder)) for found in folder.rglob("*.patch")]
        present += [str(found.relative_to(SHIPPED)) for found in SHARED.rglob("*.patch")]
        field.refuse(f"names {field.text()}, which is not in {folder}. {suggest(field.text(), present)}")
    return path


def _kernels(folder: Path, field: yaml_file.Field) -> Path | None:
    name = field.text(r"(\w[\w.-]*(/\w[\w.-]*)*/?)?", "a folder inside the stack's, such as kernels")
    path = stack_files.locate(folder, name, SHIPPED)
    if name and not (path / "Makefile").is_file():
        field.refuse(f"names {name}, but {path} has no Makefile. Add it, or take the key out.")
    return path if name else None


def _environment(field: yaml_file.Field) -> dict[str, str]:
    for name, value in field.entries().items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            value.refuse("is not a name for an environment variable. Use letters, digits and _.")
    return {name: value.text() for name, value in field.entries().items()}
