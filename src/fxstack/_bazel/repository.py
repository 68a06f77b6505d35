"""A repository, and the repository_ctx that its rule sees: one that records, and touches nothing."""

from __future__ import annotations

import base64
import posixpath
import re
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from fxstack._bazel import files
from fxstack._bazel.files import Files
from fxstack._bazel.values import Label, Struct, UnknownError, text

if TYPE_CHECKING:
    from fxstack._bazel.workspace import Workspace

_ROOT = "/external"
_MAIN = "@"  # the main repository's folder in _ROOT
_HARMLESS = ("chmod", "ls", "mkdir", "touch", "true")
_EDITORS = ("cp", "find", "ln", "mv", "sed", "tar", "unzip", "xz")  # they fetch nothing


class Download(NamedTuple):
    urls: tuple[str, ...]
    sha256: str  # empty if the workspace gives none
    canonical_id: str = ""


class Rule:
    def __init__(self, declare: Callable[..., None], implementation: Any, attrs: Any, name: str = "") -> None:
        self._declare, self.implementation, self.attrs, self.name = declare, implementation, attrs, name

    def __call__(self, /, **attributes: Any) -> None:
        self._declare(self, attributes)


class Repository:
    """Changes to its files wait until one is read, so that most archives are never unpacked."""

    def __init__(self, name: str, rule: Rule, given: dict[str, Any], chunk: int) -> None:
        self.name, self.rule, self.given, self.chunk = name, rule, given, chunk
        self.downloads: list[Download] = []
        self.requirements: list[str] = []  # pip's lock files
        self.whole: dict[str, Any] = {}  # its source, if bazel's cache cannot serve that
        self.pristine: Files = {}  # that source's files
        self.ran = self.loaded = False
        self.failure: UnknownError | None = None
        self.pending: list[Callable[[Files], object]] = []
        self._files: Files = {}
        self._spoiled: UnknownError | None = None

    def files(self) -> Files:
        try:
            while self.pending and not self._spoiled:
                self.pending.pop(0)(self._files)
        except UnknownError as error:
            self._spoiled = error
        if self._spoiled:
            raise UnknownError(f"the files of @{self.name} are not known: {self._spoiled}")
        return self._files

    def spoil(self, reason: str) -> None:
        def refuse(_: Files) -> None:
            raise UnknownError(reason)

        self.pending.append(refuse)


class Place(Struct):
    """Starlark's path. Outside the repositories, nothing exists."""

    kind = "path"

    def __init__(self, workspace: Workspace, path: str) -> None:
        self._workspace, self._path = workspace, posixpath.normpath(path)
        found = re.fullmatch(rf"{_ROOT}/([^/]+)/?(.*)", self._path)
        self.repository: str | None = found[1].replace(_MAIN, "") if found else None
        self.name: str = found[2] if found else ""

    def __str__(self) -> str:
        return self._path

    def files(self) -> Files:
        return {} if self.repository is None else self._workspace.made(self.repository).files()

    def content(self) -> Files:
        return files.below(self.files(), self.name)

    def read(self) -> str:
        return files.text_of(self.files(), self.name, f"@{self.repository or ''}//{self.name or self._path}")

    def child(self, *names: str) -> Place:
        return Place(self._workspace, posixpath.join(self._path, *names))

    def names(self) -> list[str]:
        return ["basename", "dirname", "exists", "get_child", "is_dir", "readdir", "realpath"]

    def field(self, name: str) -> Any:
        if name in ("exists", "is_dir"):
            content = self.content()
            return bool(content) and (name == "exists" or "" not in content)
        return {
            "basename": posixpath.basename(self._path),
            "dirname": self.child(".."),
            "get_child": self.child,
            "readdir": lambda **_: [self.child(n) for n in sorted({n.split("/")[0] for n in self.content()})],
            "realpath": self,
        }[name]


def place_of(workspace: Workspace, repository: str, path: str = "") -> Place:
    return Place(workspace, f"{_ROOT}/{repository or _MAIN}/{path}")


class Context:
    """Its methods' arguments have bazel's names."""

    def __init__(self, workspace: Workspace, repository: Repository) -> None:
        self.workspace, self.repository = workspace, repository
        self.root = place_of(workspace, repository.name)

    def for_starlark(self) -> Struct:
        workspace, repository = self.workspace, self.repository
        attributes: dict[str, Any] = {"tags": [], "visibility": [], "repo_mapping": {}}  # every rule's
        attributes.update({name: kind.fields()["default"] for name, kind in repository.rule.attrs.items()})
        for name, value in repository.given.items():
            if value is not None:
                kind = repository.rule.attrs.get(name)
                attributes[name] = kind.fields()["convert"](value, workspace.label) if kind else value
        methods = ("delete", "download", "download_and_extract", "execute", "extract", "file", "patch")
        return Struct(
            **{name: getattr(self, name) for name in (*methods, "path", "symlink", "template", "which")},
            attr=Struct(**attributes),
            name=repository.name,
            os=Struct(name="linux", arch=workspace.arch, environ=dict(workspace.environment)),
            getenv=lambda name, default=None: workspace.environment.get(name, default),
            read=lambda path, watch="": self.path(path).read(),
            report_progress=lambda status="": None,
            watch=lambda path: None,
            workspace_root=place_of(workspace, ""),
        )

    def path(self, path: str | Label | Place) -> Place:
        if isinstance(path, Label):
            return place_of(self.workspace, self.workspace.canonical(path.repository), path.path)
        return self.root.child(text(path))

    def file(self, path: Any, content: str = "", executable: bool = True, legacy_utf8: bool = True) -> None:
        self.put(path, lambda: {"": files.encoded(content)})

    def template(self, path: Any, template: Any, substitutions: Any = None, *_: Any, **__: Any) -> None:
        changes = dict(substitutions or {})

        def filled() -> Files:
            content = self.path(template).read()
            for old, new in changes.items():
                content = content.replace(old, new)
            return {"": files.encoded(content)}

        self.put(path, filled)

    def symlink(self, target: Any, link_name: Any) -> None:
        self.put(link_name, self.path(target).content)

    def delete(self, path: Any) -> bool:
        name = self._own(path)

        def remove(own: Files) -> None:
            for found in files.below(own, name):
                del own[f"{name}/{found}".strip("/")]

        self.repository.pending.append(remove)
        return True

    def patch(self, patch_file: Any, strip: int = 0, **_: Any) -> None:
        self.repository.pending.append(lambda own: files.patch(own, self.path(patch_file).read(), strip))

    def download(self, url: Any, output: Any = "", sha256: str = "", *_: Any, **options: Any) -> Struct:
        download = self.record(url, sha256, options)
        self.put(output, lambda: {"": self.workspace.origins.file(download).read_bytes()})
        return _done(download, options)

    def download_and_extract(
        self, url: Any, output: Any = "", sha256: str = "", type: str = "", strip: str = "", **options: Any
    ) -> Struct:
        download = self.record(url, sha256, options)
        prefix = (strip or options.get("stripPrefix") or options.get("strip_prefix") or "").strip("/")
        self.put(output, lambda: files.below(self.workspace.origins.unpacked(download), prefix))
        return _done(download, options)

    def extract(self, *_: Any, **__: Any) -> None:
        self.repository.spoil("its rule unpacks an archive in a step of its own")

    def which(self, program: str) -> Place | None:
        known = ("bash", "git", "id", "patch", "rm", "uname", *_HARMLESS, *_EDITORS)
        return self.path(f"/usr/bin/{program}") if program in known else None

    def execute(self, arguments: list[Any], *_: Any, **__: Any) -> Struct:
        """Nothing is run. Any program but a few might download, so it is an error."""
        program, *words = map(text, arguments)
        program, output = posixpath.basename(program), ""
        operands = [word for word in words if not word.startswith("-")]
        if program == "uname":
            output = self.workspace.arch if "-m" in words else "Linux"
        elif program == "id":
            output = "1000"
        elif program == "rm":
            for path in operands:
                self.delete(path)
        elif program == "patch" and "-i" in words:
            self.patch(words[words.index("-i") + 1], strip_level(words))
        elif program == "git" and words[:1] == ["apply"]:
            self.patch(operands[-1], 1)
        elif program in _EDITORS:
            self.repository.spoil(f"its rule runs {program}")
        elif program not in _HARMLESS:
            raise UnknownError(f"it runs {program}, which may download")
        return Struct(return_code=0, stdout=output and f"{output}\n", stderr="")

    def record(self, url: Any, sha256: str, options: dict[str, Any]) -> Download:
        urls = tuple(map(text, [url] if isinstance(url, str) else url))
        integrity = options.get("integrity") or ""
        if integrity.startswith("sha256-"):
            sha256 = base64.b64decode(integrity[len("sha256-") :]).hex()
        elif integrity:
            raise UnknownError(f"its checksum {integrity} is not a SHA-256")
        if not re.fullmatch(r"([0-9a-f]{64})?", sha256.lower()):
            raise UnknownError(f"{sha256!r} is not a SHA-256")
        self.repository.downloads.append(
            Download(urls, sha256.lower(), text(options.get("canonical_id") or ""))
        )
        return self.repository.downloads[-1]

    def put(self, path: Any, content: Callable[[], Files]) -> None:
        name = self._own(path)

        def write(own: Files) -> None:
            later, self.repository.pending = self.repository.pending, []  # it may read this repository
            files.place(own, name, content())
            self.repository.pending = later

        self.repository.pending.append(write)

    def _own(self, path: Any) -> str:
        place = self.path(path)
        if place.repository != self.repository.name:
            raise UnknownError(f"it writes to {place}, outside its own folder")
        return place.name


def strip_level(arguments: list[str]) -> int:
    found = re.search(r"(?:^| )(?:-p ?|--strip=)(\d+)", " ".join(arguments))
    return int(found.group(1)) if found else 0


def _done(download: Download, options: dict[str, Any]) -> Struct:
    integrity = "sha256-" + base64.b64encode(bytes.fromhex(download.sha256)).decode()
    result = Struct(success=True, sha256=download.sha256, integrity=integrity)
    return result if options.get("block", True) else Struct(wait=lambda: result)
