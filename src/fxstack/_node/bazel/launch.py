"""bazel's command line and environment, which are the same for a build and for `fxstack pin`.

bazel gives its actions almost no environment, and reuses a result only if the action's command
and environment are the same. So what a compiler needs is in a script at a lasting path, and
nothing of one job's own reaches an action.
"""

import os
import re
import shlex
from pathlib import Path
from typing import Dict, List, Mapping, Sequence

from fxstack._core.errors import FxstackError
from fxstack._core.files import delete, write_atomically
from fxstack._core.proxy import WRITE_HTTP
from fxstack._node.system import proxy_files

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_ALWAYS = ("HOME", "USER", "LOGNAME", "JAVA_HOME", "LD_LIBRARY_PATH")
# What bazel, git and pip read to reach a server.
_FOR_NETWORK = re.compile(
    r"(?i:(https?|no)_proxy)|SSL_CERT_FILE|\w+_CA_BUNDLE|GIT_\w*SSL_CAINFO|PIP_(CERT|(EXTRA_)?INDEX_URL)"
)


def exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def python_script(python: str, packages: str) -> str:
    """What bazel puts on PYTHONPATH comes first."""
    path = f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(packages)}\n'
    settings = exports({"PYTHONNOUSERSITE": "1", "NO_GCE_CHECK": "true"})
    return f'#!/bin/sh\n{path if packages else ""}{settings}exec {shlex.quote(python)} "$@"\n'


def write_tools(folder: Path, compiler: str, python: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in (("cc", compiler), ("python", python), ("python3", python)):
        write_atomically(folder / name, script.encode(), 0o755)
    if not os.access(str(folder / "cc"), os.X_OK):
        raise FxstackError(f"{folder} is mounted noexec. Set FXSTACK_BAZEL_CACHE to another.")


def environment(
    tools: Path, programs: Sequence[str], output: Path, inherited: Mapping[str, str]
) -> Dict[str, str]:
    """All of bazel's environment: a user's TF_* variables change nothing."""
    own = [folder for folder in programs if folder not in SYSTEM_PATH]
    return {
        **{name: inherited[name] for name in _ALWAYS if name in inherited},
        "PATH": ":".join(dict.fromkeys([str(tools), *own, *SYSTEM_PATH])),
        "CC": str(tools / "cc"),
        "PYTHON_BIN_PATH": str(tools / "python"),
        "TMPDIR": str(output / "tmp"),
    }


def network(inherited: Mapping[str, str]) -> Dict[str, str]:
    """What a bazel that downloads needs besides. A proxy's password is on no command line."""
    for name, value in inherited.items():
        if name.lower() in ("http_proxy", "https_proxy") and value.lower().startswith("https://"):
            # It would send the password unencrypted.
            raise FxstackError(f"bazel cannot speak TLS to the proxy in {name}. {WRITE_HTTP}")
    return {name: value for name, value in inherited.items() if _FOR_NETWORK.fullmatch(name)}


def network_options(output: Path, inherited: Mapping[str, str]) -> List[str]:
    """Startup options. Java reads no variable for a site's CA."""
    bundle, store = inherited.get("SSL_CERT_FILE"), output / "truststore.jks"
    if bundle:
        store.write_bytes(proxy_files.java_truststore(Path(bundle).read_text("utf-8", "replace")))
    return proxy_files.bazel_options(store if bundle else None)


def command(output: Path, repositories: Path, major: int, settings: Mapping[str, str]) -> List[str]:
    """In batch mode there is no server to outlive the build. Startup options may go before this."""
    return [
        *("--batch", "--nohome_rc", "--nosystem_rc", f"--output_user_root={output / 'root'}"),
        *(f"--output_base={output / 'base'}", "build", "--color=no", "--curses=no"),
        *("--verbose_failures", "--compilation_mode=opt", "--show_progress_rate_limit=30"),
        f"--repository_cache={repositories}",
        *(["--noenable_bzlmod"] if major >= 7 else []),  # it would ask a registry
        # These win over the workspace's .bazelrc, as the environment does not.
        *(f"--repo_env={name}={value}" for name, value in sorted(settings.items())),
    ]


def remove(folder: Path) -> None:
    """bazel makes its folders read-only."""
    for parent, names, _ in [] if folder.is_symlink() else os.walk(str(folder)):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    delete(folder)
