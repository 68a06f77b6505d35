"""The step that makes a bundle."""

from __future__ import annotations

from pathlib import Path

from fxstack import _stack
from fxstack._bundle import create as creation
from fxstack._bundle import report
from fxstack._bundle.request import Request
from fxstack._deploy import training
from fxstack._deploy.context import Context
from fxstack._download import Downloader
from fxstack._files import Json
from fxstack._index import Index

_OWN = ("only", "built", "data_folders", "rpm_repositories", "rpm_keys", "rpm_names", "os_release")
_SHARED = ("provider", "data_source", "spack_site", "spack_variants", "spack_archives")


def create(context: Context) -> Json:
    settings, downloader = context.settings, Downloader(context.proxy)
    request = Request(
        stack=_stack.find(settings["stack"]),
        arch=settings["bundle_arch"],
        cache=context.cache,
        downloader=downloader,
        index=Index(downloader, settings["index_url"]),
        say=context.say,
        dry_run=context.check,
        datasets=[dataset.name for dataset in training.wanted_datasets(settings)],
        spack_python=settings["bundle_spack_python"],
        **{name: settings[f"bundle_{name}"] for name in _OWN},
        **{name: settings[name] for name in _SHARED},
    )
    since = Path(settings["bundle_since"]).expanduser() if settings["bundle_since"] else None
    result = creation.bundle(request, context.bundle_path, since, settings["bundle_signing_key"])
    changed = not Path(result["file"]).exists() if context.check else result["changed"]
    return {"changed": changed, "report": report.of_creation(result)}
