"""A package index in a folder, with the default stack's locked files for this architecture."""

import os
import shutil
from pathlib import Path

from fxstack._core.artifacts import Store
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._stacks import locks, stacks


def locked() -> locks.Lock:
    return locks.read(stacks.find(stacks.DEFAULT), os.uname().machine)


def write(folder: Path) -> Path:
    """The files come by way of the controller's own cache."""
    cache, downloader = Store(Path("~/.cache/fxstack").expanduser()), Downloader()
    upstream = Index(downloader)
    for package in locked().packages:
        if not cache.has(package.artifact):
            downloader.fetch(package.artifact, upstream.find(package.name, package.file).url, cache)
        project = folder / package.name
        project.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cache.path(package.artifact), project / package.file)
        with (project / "index.html").open("a") as page:
            page.write(f'<a href="{package.file}#sha256={package.sha256}">{package.file}</a>\n')
    return folder
