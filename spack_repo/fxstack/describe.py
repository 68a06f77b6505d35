"""spack -e ENV python describe.py FILE: write what the environment will build and download."""

import json
import os
import sys
from pathlib import Path
from typing import Any, Dict, Iterator
from urllib.parse import unquote

from spack_repo.fxstack.build_systems import fetching
from spack_repo.fxstack.build_systems.stack import StackPackage

import spack
import spack.environment
import spack.repo
from spack.fetch_strategy import BundleFetchStrategy, GitFetchStrategy

Json = Dict[str, Any]


def named(spec: Any, stage: Any) -> Json:
    if stage is spec.package.stage[0]:
        return {"name": spec.name, "version": str(spec.version)}
    resource = getattr(stage, "resource", None)  # else it is a patch
    name = resource.name if resource else Path(stage.mirror_layout.alias).name
    return {"name": name, "version": ""}


def lies_with_the_recipes(url: str) -> bool:
    path = os.path.realpath("/" + url[len("file:") :].lstrip("/"))
    roots = tuple(os.path.realpath(repo.root) + "/" for repo in spack.repo.PATH.repos)
    # Some recipes quote the path, and some do not.
    return url.startswith("file:") and (path.startswith(roots) or unquote(path).startswith(roots))


def downloads(spec: Any) -> Iterator[Json]:
    for stage in spec.package.stage:
        fetcher = stage.default_fetcher
        if isinstance(fetcher, BundleFetchStrategy):
            continue
        entry = {"package": spec.name, "path": stage.mirror_layout.path, **named(spec, stage)}
        if isinstance(fetcher, GitFetchStrategy):
            source = {"git": fetcher.url, "commit": fetcher.commit}
            yield {**entry, **source, "submodules": bool(fetcher.submodules)}
        elif fetcher.url.startswith(fetching.INDEX):
            project, file = fetcher.url[len(fetching.INDEX) :].split("/")
            yield {**entry, "project": project, "file": file, "sha256": fetcher.digest}
        elif not lies_with_the_recipes(fetcher.url):
            yield {**entry, "urls": fetcher.candidate_urls, "sha256": fetcher.digest}


def is_local(entry: Json) -> bool:
    """A node reads it from its own disk, unless a bundle brings it."""
    return "urls" in entry and entry["urls"][0].startswith("file:")


def describe() -> Json:
    (root,) = spack.environment.active_environment().concrete_roots()
    running = {spec.dag_hash() for spec in root.traverse(deptype=("link", "run"))}
    specs = [spec for spec in root.traverse(order="post") if not spec.external]
    pending = [spec for spec in specs if not spec.installed]
    ours = [spec.package for spec in pending if isinstance(spec.package, StackPackage)]
    sources = [entry for spec in pending for entry in downloads(spec)]
    return {
        "packages": [
            {
                "name": spec.name,
                "version": str(spec.version),
                "hash": spec.dag_hash(),
                "prefix": str(spec.prefix),
                "installed": spec.installed,
                "runs": spec.dag_hash() in running,
            }
            for spec in specs
        ],
        "downloads": [entry for entry in sources if not is_local(entry)],
        "local_files": list(filter(is_local, sources)),
        "spack": spack.spack_version,
        "pinned": sorted({name for package in ours for name in package.pinned}),
        "unrecorded": sorted({name for package in ours for name in package.unrecorded()}),
        "problems": root.package.reasons_not_to_start(),
    }


Path(sys.argv[1]).write_text(json.dumps(describe()))
