"""A host's `fxstack_` variables, checked against the argument specs of all roles at once.

So a wrong value for the last role stops a run before the first one changes anything.
"""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from typing import Callable, Iterable

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from fxstack._core.errors import BadInputError, suggest
from fxstack._core.files import Json
from fxstack._core.proxy import Proxy
from fxstack._deploy import scheduler

PREFIX = "fxstack_"
_NODE_PATHS = (
    *("prefix", "build_dir", "python", "compiler", "mpi_root", "modulefile_link_dir"),
    *("spack_compiler_dir", "spack_root", "spack_packages_root", "mirror_dir", "train_dir"),
)
_RANGES = {
    "build_jobs": (0, 1024),
    "mirror_port": (1, 65535),
    "train_ranks_per_node": (0, 1024),
    "train_steps": (1, 10**9),
    "train_min_accuracy": (0, 1),
    "train_timeout": (1, 10**9),
    "prune_min_age_days": (0, 10**6),
}


def specs(roles: Path) -> Json:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    options: Json = {}
    for file in sorted(roles.glob("*/meta/argument_specs.yml")):
        for entry in yaml.load(file.read_bytes(), loader)["argument_specs"].values():  # noqa: S506
            options.update(entry.get("options") or {})
    return options


def resolve(options: Json, defined: Iterable[str], value_of: Callable[[str], object]) -> Json:
    """Typed values with defaults filled in, under their names without the prefix."""
    defined = list(defined)
    mistyped = [
        f"{name} is not a variable. {suggest(name, options)}" for name in defined if _is_typo(name, options)
    ]
    if mistyped:
        raise BadInputError("\n".join(mistyped))
    given = {name: value_of(name) for name in defined if name in options}
    if given.get(PREFIX + "prefix", "") is None:
        raise BadInputError(f'{PREFIX}prefix has no value; YAML reads a bare ~ so. For the home, write "~".')
    # A key with nothing after it reads as null: take that as "not set".
    result = ArgumentSpecValidator(options).validate({k: v for k, v in given.items() if v is not None})
    if result.error_messages:
        raise BadInputError("Correct these variables: " + " ".join(result.error_messages))
    settings = {name[len(PREFIX) :]: value for name, value in result.validated_parameters.items()}
    _check_values(settings)
    Proxy.from_setting(settings["proxy"])
    if {settings["executor"], settings["train_executor"]} != {"ssh"}:
        scheduler.check(settings)
    return settings


def _is_typo(name: str, options: Json) -> bool:
    lower = name.lower().replace("-", "_")
    if name in options or not lower.startswith("f"):
        return False
    return lower.startswith(PREFIX) or bool(difflib.get_close_matches(lower, options, n=1, cutoff=0.9))


def _is_archive(archive: object) -> bool:
    patterns = {"url": r"(https?|file)://\S*/[\w.+~-]+", "sha256": r"[0-9a-f]{64}"}
    return (
        isinstance(archive, dict)
        and archive.keys() == patterns.keys()
        and all(re.fullmatch(pattern, str(archive[key])) for key, pattern in patterns.items())
    )


def _check_values(settings: Json) -> None:
    for name in _NODE_PATHS:
        if settings[name] and not re.fullmatch(r"[/~][^:\x00-\x1f]*", settings[name]):
            raise BadInputError(
                f"{PREFIX}{name} is {settings[name]!r}. Give a path that starts with / or ~ and has no colon."
            )
    for name in ("build_dir", "cache_dir"):
        if not settings[name]:
            raise BadInputError(f"{PREFIX}{name} is empty. Give a folder, or unset it.")
    for name, (low, high) in _RANGES.items():
        if not low <= settings[name] <= high:
            raise BadInputError(f"{PREFIX}{name} is {settings[name]}. Give a number from {low} to {high}.")
    for name, archive in settings["spack_archives"].items():
        if name not in ("spack", "packages") or not _is_archive(archive):
            raise BadInputError(
                f"{PREFIX}spack_archives: under spack or packages, give a url and a sha256 of 64 digits."
            )
    if not re.fullmatch(r"[\w +~=,.@:%-]*", settings["spack_variants"], re.ASCII):
        raise BadInputError(f"{PREFIX}spack_variants takes variants, such as ~wheel ~mpi.")
    if not re.fullmatch(r"(/|~/)[^$\"\\]*|", settings["mirror_dir"]):  # nginx cannot quote these
        raise BadInputError(
            f'{PREFIX}mirror_dir takes a path that starts with / or ~/ and has no $, " or \\.'
        )
    if not re.fullmatch(r"((https?|file)://[^\s@$]+)?", settings["mirror_url"]):
        raise BadInputError(f"{PREFIX}mirror_url takes a URL with no login, such as http://login:8008.")
    for name in ("dnf_repositories", "dnf_gpg_keys"):
        if not all(re.fullmatch(r"(https?|ftp|file)://\S+", url) for url in settings[name]):
            raise BadInputError(f"{PREFIX}{name} takes URLs, such as file:///media/dvd/BaseOS.")
