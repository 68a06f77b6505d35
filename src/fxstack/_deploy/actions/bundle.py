"""Making a bundle, on the controller."""

from __future__ import annotations

from pathlib import Path

from fxstack._bundle import create as creation
from fxstack._bundle import report
from fxstack._bundle.request import Request
from fxstack._core.artifacts import Store
from fxstack._core.files import Json
from fxstack._core.proxy import Proxy
from fxstack._deploy.actions import dataset
from fxstack._deploy.context import Task
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._stacks import extras, stacks


def create(
    task: Task,
    *,
    path: str,
    since: str,
    signing_key: str,
    contents: Json,
    extra_locks: str,
    inventory_dir: str,
    cache_dir: str,
    index_url: str,
    proxy: Json,
) -> Json:
    """The keys of `contents` are those of a Request, but for `train` and `extra_packages`."""
    downloader = Downloader(Proxy.from_setting(proxy))
    cache, index = Store(Path(cache_dir).expanduser().resolve()), Index(downloader, index_url)
    site = extras.Site(extras.folder(extra_locks, inventory_dir), cache, index, task.say, task.check)
    stack, packages = stacks.find(contents.pop("stack")), extras.requirements(contents.pop("extra_packages"))
    request = Request(
        stack=extras.extended(stack, packages, contents["arch"], contents["provider"], site),
        datasets=dataset.wanted(contents.pop("datasets"), contents.pop("train")),
        cache=cache,
        downloader=downloader,
        index=index,
        say=task.say,
        dry_run=task.check,
        **contents,
    )
    file, base = (
        Path(path).expanduser().absolute() if path else None,
        Path(since).expanduser() if since else None,
    )
    result = creation.bundle(request, file, base, signing_key)
    changed = not Path(result["file"]).exists() if task.check else result["changed"]
    return {"changed": changed, "report": report.of_creation(result)}
