"""What dnf and apt share: which packages a node lacks, and a place for one run's settings."""

import os
import re
import tempfile
from pathlib import Path
from typing import Dict, List

from fxstack._core.errors import FxstackError
from fxstack._core.files import delete
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, clean_environment, tail
from fxstack._core.proxy import Proxy
from fxstack._core.repositories import repository_urls
from fxstack._node.facts.records import PackageSources

IN_ENGLISH = {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"}  # the second outranks the first, and SSH passes it on
_RUN_FOLDER = "/run/fxstack-packages-"


def missing(_: Prefix, family: str, names: List[str]) -> List[str]:
    if family == "el":
        command = ["rpm", "--query", "--whatprovides", *names]
        output = attempt(command, environment=clean_environment(**IN_ENGLISH))[1]
        absent = set(re.findall(r"(?m)^no package provides (\S+)$", output))
    else:
        command = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\\n", *names]
        absent = set(names) - set(re.findall(r"(?m)^(\S+) installed$", attempt(command)[1]))
    return [name for name in names if name in absent]


def installed_rpms() -> Dict[str, str]:
    """Each one's version, as dnf writes it."""
    command = ["rpm", "--query", "--all", "--queryformat", "%{NAME} %{EVR}\\n"]
    status, output = attempt(command, 300, clean_environment(**IN_ENGLISH))
    if status:
        raise FxstackError(f"rpm cannot list the installed packages: {tail(output, 3)} Make `rpm -qa` work.")
    return dict(re.findall(r"(?m)^(\S+) (\S+)$", output))


def make_run_folder() -> Path:
    """In memory, and only root reads it."""
    return Path(tempfile.mkdtemp(prefix=os.path.basename(_RUN_FOLDER), dir=os.path.dirname(_RUN_FOLDER)))


def delete_run_folder(_: Prefix, folder: str) -> None:
    if folder.startswith(_RUN_FOLDER):
        delete(Path(folder))


def direct_hosts(proxy: Proxy, sources: PackageSources) -> List[str]:
    return proxy.direct_hosts([*sources["repositories"], *sources["gpg_keys"], *repository_urls()])


def bypass(proxy: Proxy, sources: PackageSources) -> Dict[str, str]:
    """dnf.conf has no list of exceptions, but the curl inside dnf reads this one."""
    return {"no_proxy": ",".join(direct_hosts(proxy, sources))} if proxy.url else {}
