"""Directives that take versions and sources from the stacks, so that each is written once."""

from typing import Any, Callable, Dict, Iterable, List

from fxstack._core.files import Json, sha256_of
from spack_repo.fxstack import CLONE
from spack_repo.fxstack.build_systems.fetching import index_url
from spack_repo.fxstack.logic import stacks

from spack.package import conflicts, depends_on, requires, resource, variant, version

LOCKED = "locked"  # the folder in the stage that holds locked_files()


def locked_version(name: str) -> None:
    """The sdist of `name` in each stack's lock."""
    entries = {stack.name: stack.sdist(name) for stack in stacks.every()}
    _versions(
        {
            stack: {**entry, "url": index_url(name, entry["file"])}
            for stack, entry in entries.items()
            if entry
        }
    )


def pinned_version(name: str) -> None:
    """Each stack's sources/NAME.json. List `name` in the recipe's `pinned` too."""
    _versions({stack.name: stack.source(name) for stack in stacks.every() if stack.source(name)})


def local_version(versions: Dict[str, str]) -> None:
    """Versions by stack, for a recipe with only resources: Spack fetches none without a source."""
    file = CLONE / "spack_repo/fxstack/repo.yaml"
    source = {"url": file.as_uri(), "sha256": sha256_of(file), "expand": False}
    _versions({stack: {"version": number, **source} for stack, number in versions.items()})


def pinned_resource(name: str, **options: Any) -> None:
    """Like pinned_version, for a file, with resource()'s `destination` and `placement`."""
    for stack in stacks.every():
        if stack.source(name):
            resource(name=name, when=stack.when, **_fetch_options(stack.source(name)), **options)


def locked_files(wanted: Callable[[Json], bool]) -> None:
    """The wanted entries of each lock, as they are, in the stage's LOCKED folder."""
    for stack in stacks.every():
        for arch in stack.platforms:
            for entry in filter(wanted, stack.locked(arch)):
                resource(
                    name="{name}-{version}".format(**entry),  # names its stage, so is unique
                    url=index_url(entry["name"], entry["file"]),
                    sha256=entry["sha256"],
                    expand=False,
                    destination=LOCKED,
                    placement={entry["file"]: entry["file"]},
                    when=f"{stack.when} target={arch}:",
                )


def stack_depends_on(
    spec: str, when: str = "", only: Iterable[stacks.Stack] = (), **options: Any
) -> None:
    """Depend on a recipe of the same stack; for `only` those stacks, if any is given."""
    for stack in list(only) or stacks.every():
        depends_on(f"{spec} {stack.when}", when=f"{stack.when} {when}", **options)


def wheel_variant(description: str) -> None:
    """Sticky, or the solver would get round a conflict by quietly building something else."""
    variant("wheel", default=True, sticky=True, description=description)
    for stack in stacks.every():
        for arch in [arch for arch in stack.platforms if not stack.wheel_version(arch)]:
            why = f"{stack.name}'s TensorFlow has no published wheel for {arch}"
            requires("~wheel", when=f"{stack.when} target={arch}:", msg=why)


def refuse_fcc_for_new_tensorflow() -> None:
    for stack in stacks.every():
        if stack.tensorflow >= (2, 18):
            conflicts(
                "%fj",
                when=stack.when,
                msg=f"fcc is LLVM 7 inside, too old for the C++17 of {stack.name}. Use GCC 12 or "
                "LLVM 16 or later; Fujitsu MPI works with them",
            )


def _versions(sources: Dict[str, Json]) -> None:
    declared: List[str] = []
    for stack in stacks.every():
        source = sources.get(stack.name)
        if not source:
            conflicts(stack.when, msg=f"the stack {stack.name} has no source for this package")
            continue
        number = source["version"]
        if number not in declared:
            version(number, **_fetch_options(source))
            declared.append(number)
        requires(f"@={number}", when=stack.when, msg=f"the stack {stack.name} has {number}")


def _fetch_options(source: Json) -> Json:
    keys = ("url", "sha256", "expand", "git", "commit", "submodules")
    options = {key: source[key] for key in keys if source.get(key) is not None}
    if "git" in source and not source["commit"]:
        options["branch"] = source["ref"]  # Spack looks for a tag of that name too
    return options
