"""spack -e ENV python describe.py FILE: write what the environment will build and download."""

import json
import sys
from pathlib import Path
from typing import Any, Dict, Iterator

from spack_repo.fxstack.build_systems import fetching
from spack_repo.fxstack.build_systems.stack import StackPackage

import spack.environment
from spack.fetch_strategy import BundleFetchStrategy, GitFetchStrategy

Json = Dict[str, Any]


def named(spec: Any, stage: Any) -> Json:
    if stage is spec.package.stage[0]:
        return {"name": spec.name, "version": str(spec.version)}
    resource = getattr(stage, "resource", None)  # else it is a patch
    name = resource.name if resource else Path(stage.mirror_layout.alias).name
    return {"name": name, "version": ""}


def downloads(spec: Any) -> Iterator[Json]:
    for stage in spec.package.stage:
        fetcher = stage.default_fetcher
        if isinstance(fetcher, (BundleFetchStrategy, fetching.Refused)):
            continue
        entry = {"package": spec.name, "path": stage.mirror_layout.path, **named(spec, stage)}
        if isinstance(fetcher, GitFetchStrategy):
            source = {"git": fetcher.url, "commit": fetcher.commit}
            yield {**entry, **source, "submodules": bool(fetcher.submodules)}
        elif fetcher.url.startswith(fetching.INDEX):
            project, file = fetcher.url[len(fetching.INDEX) :].split("/")
            yield {**entry, "project": project, "file": file, "sha256": fetcher.digest}
        elif not fetcher.url.startswith("file:"):  # else it lies beside its recipe
            yield {**entry, "urls": fetcher.candidate_urls, "sha256": fetcher.digest}


def describe() -> Json:
    (root,) = spack.environment.active_environment().concrete_roots()
    running = {spec.dag_hash() for spec in root.traverse(deptype=("link", "run"))}
    specs = [spec for spec in root.traverse(order="post") if not spec.external]
    pending = [spec for spec in specs if not spec.installed]
    ours = [spec.package for spec in pending if isinstance(spec.package, StackPackage)]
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
        "downloads": [entry for spec in pending for entry in downloads(spec)],
        "spack": spack.spack_version,
        "pinned": sorted({name for package in ours for name in package.pinned}),
        "unrecorded": sorted({name for package in ours for name in package.unrecorded()}),
        "problems": root.package.reasons_not_to_start(),
    }


Path(sys.argv[1]).write_text(json.dumps(describe()))
