"""The repository rules that come with bazel, and rules_python's for pip, by what they fetch and write."""

from __future__ import annotations

from typing import Any, Callable

from fxstack._bazel import files
from fxstack._bazel.repository import Context, Download, place_of, strip_level
from fxstack._bazel.values import Label, Struct, UnknownError

PIP_RULES = ("pip_repository", "pip_parse")
_EMPTY: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("int_list", "label_list", "output_list", "string_list"), list),
    **dict.fromkeys(("label_keyed_string_dict", "string_dict", "string_keyed_label_dict"), dict),
    **dict.fromkeys(("label", "output"), lambda: None),
    "bool": bool,
    "int": int,
    "string": str,
    "string_list_dict": dict,
}


def attribute_kinds(label: Callable[[Any], Label]) -> Struct:
    """Starlark's `attr`, for a file that resolves its labels so."""

    def kind(name: str) -> Callable[..., Struct]:
        def convert(value: Any, resolve: Callable[[Any], Label]) -> Any:
            if name == "label_list":
                return [resolve(item) for item in value]
            if name == "label_keyed_string_dict":
                return {resolve(key): item for key, item in value.items()}
            return resolve(value) if name == "label" else value

        def declare(*_: Any, default: Any = None, **__: Any) -> Struct:
            return Struct(
                default=_EMPTY[name]() if default is None else convert(default, label), convert=convert
            )

        return declare

    return Struct(**{name: kind(name) for name in _EMPTY})


def http_archive(context: Context) -> None:
    given, repository = context.repository.given, context.repository
    download, prefix = _download(context), (given.get("strip_prefix") or "").strip("/")
    origins = context.workspace.origins
    if download.sha256:
        context.put(given.get("add_prefix") or "", lambda: files.below(origins.unpacked(download), prefix))
    else:  # bazel's cache goes by checksums alone

        def whole() -> files.Files:
            source, unpacked = origins.unchecked(download)
            if prefix != files.top_folder(unpacked) or given.get("add_prefix"):
                raise UnknownError("it has no checksum, and is not its archive's top folder")
            repository.whole, repository.pristine = source, files.below(unpacked, prefix)
            return repository.pristine

        repository.downloads.clear()
        repository.whole = {"url": download.urls[0]}
        context.put("", whole)
    _finish(context)


def http_file(context: Context) -> None:
    _download(context)
    context.repository.spoil("it is a single file")


def git_repository(context: Context) -> None:
    given, repository = context.repository.given, context.repository
    if given.get("strip_prefix"):
        raise UnknownError("a git repository with strip_prefix is not supported")
    ref = given.get("commit") or given.get("tag") or given["branch"]
    submodules = bool(given.get("init_submodules") or given.get("recursive_init_submodules"))

    def whole() -> files.Files:
        repository.whole, repository.pristine = context.workspace.origins.git(
            given["remote"], ref, submodules
        )
        return repository.pristine

    repository.whole = {"git": given["remote"]}
    context.put("", whole)
    _finish(context)


def local_repository(context: Context) -> None:
    context.symlink(place_of(context.workspace, "").child(context.repository.given["path"]), "")


def pip_repository(context: Context) -> None:
    """Its macro would declare a repository for each wheel, and those run pip."""
    given = context.repository.given
    lock = given.get("requirements_linux") or given.get("requirements_lock") or given["requirements"]
    context.repository.requirements.append(context.path(context.workspace.label(lock)).read())
    context.file("requirements.bzl", "def install_deps(**options):\n    pass\n")


BY_FILE: dict[str, dict[str, Callable[[Context], None]]] = {
    "@bazel_tools//tools/build_defs/repo:http.bzl": {
        "http_archive": http_archive,
        "http_file": http_file,
        "http_jar": http_file,
    },
    "@bazel_tools//tools/build_defs/repo:git.bzl": dict.fromkeys(
        ("git_repository", "new_git_repository"), git_repository
    ),
    "@bazel_tools//tools/build_defs/repo:local.bzl": dict.fromkeys(
        ("local_repository", "new_local_repository"), local_repository
    ),
}


def _download(context: Context) -> Download:
    given = context.repository.given
    if given.get("remote_patches") or given.get("remote_file_urls"):
        raise UnknownError("remote patches and files are not supported")
    urls = [*filter(None, [given.get("url")]), *(given.get("urls") or ())]
    return context.record(urls, given.get("sha256") or "", given)


def _finish(context: Context) -> None:
    given, label = context.repository.given, context.workspace.label
    for kind, name in (("build", "BUILD.bazel"), ("workspace", "WORKSPACE")):
        if given.get(f"{kind}_file"):
            context.symlink(label(given[f"{kind}_file"]), name)
        elif given.get(f"{kind}_file_content"):
            context.file(name, given[f"{kind}_file_content"])
    for patch in given.get("patches") or ():
        context.patch(label(patch), given.get("patch_strip") or strip_level(given.get("patch_args") or []))
    if given.get("patch_cmds"):
        context.repository.spoil("shell commands patch it")
