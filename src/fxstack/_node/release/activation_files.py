"""What puts a release into a user's shell: the activate scripts, and the paths for the modulefile."""

import shlex
from pathlib import Path
from typing import Dict, List, Optional, Tuple

from fxstack._core.files import Json


def search_paths(release: Path, mpi: Optional[Json]) -> List[Tuple[str, str]]:
    """(variable, folder) pairs to prepend, in this order."""
    paths = []
    if mpi and mpi["root"] != "/usr":
        paths.append(("PATH", mpi["root"] + "/bin"))
        paths += [("LD_LIBRARY_PATH", folder) for folder in mpi["library_dirs"] if folder != "/usr/lib64"]
    return [*paths, ("PATH", f"{release}/bin")]


def for_release(release: Path, mpi: Optional[Json]) -> Dict[str, str]:
    paths = search_paths(release, mpi)
    variables = ["FXSTACK_RELEASE", *dict(paths)]
    sh = [
        "# Written by fxstack. `source` this to use the release; `deactivate` undoes it.",
        'if [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi',
        *(f'_fxstack_had_{name}=${{{name}+yes}} _fxstack_old_{name}="${{{name}-}}"' for name in variables),
        "deactivate() {",
        *(
            f'    if [ -n "$_fxstack_had_{name}" ]; then {name}=$_fxstack_old_{name}; else unset {name}; fi'
            for name in variables
        ),
        "    unset -f deactivate",
        "}",
        f"export FXSTACK_RELEASE={shlex.quote(str(release))}",
        *(f'export {name}={shlex.quote(folder)}"${{{name}:+:${name}}}"' for name, folder in paths),
    ]
    csh = [
        "# Written by fxstack. `source` this to use the release.",
        f"setenv FXSTACK_RELEASE {_csh_word(str(release))}",
    ]
    for name, folder in paths:
        word = _csh_word(folder)
        csh += [
            f"if ($?{name}) then",
            f'    setenv {name} {word}:"${name}"',
            "else",
            f"    setenv {name} {word}",
        ]
        csh.append("endif")
    files = {"bin/activate": sh, "bin/activate.csh": csh, "etc/search-paths": list(map("=".join, paths))}
    return {name: "\n".join(lines) + "\n" for name, lines in files.items()}


def _csh_word(text: str) -> str:
    return shlex.quote(text).replace("!", "\\!")
