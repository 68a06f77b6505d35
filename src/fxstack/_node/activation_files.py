"""What puts a release into a user's shell: the activate scripts and the modulefile."""

import os
import re
import shlex
from pathlib import Path
from typing import Dict, List, Optional, Tuple

from fxstack._errors import FxstackError
from fxstack._files import Json, holds, write_atomically
from fxstack._node.prefix import Prefix

_MODULEFILE = """#%Module1.0
# Written by fxstack, for Lmod and Environment Modules.
module-whatis "TensorFlow and Horovod: the active fxstack release for this architecture"

set platform [file join @PREFIX@ $::tcl_platform(machine)]
if {[module-info mode remove] && [info exists ::env(FXSTACK_RELEASE)]} {
    # Unload what was loaded, though `current` may have moved since.
    set release $::env(FXSTACK_RELEASE)
} elseif {[catch {file join $platform [file readlink $platform/current]} release]} {
    puts stderr "fxstack has no active release in $platform. Deploy to a node of this architecture."
    break
}

setenv FXSTACK_RELEASE $release
if {[catch {open $release/etc/search-paths} paths]} {
    remove-path PATH $release/bin
} else {
    while {[gets $paths line] >= 0} {
        regexp {^(\\w+)=(.*)$} $line -> variable folder
        prepend-path $variable $folder
    }
    close $paths
}
"""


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


def write_modulefile(prefix: Prefix, check: bool) -> bool:
    word = re.sub(r"[^\w/.-]", lambda found: "\\" + found.group(), str(prefix.root))
    content = _MODULEFILE.replace("@PREFIX@", word).encode()
    if holds(prefix.modulefile, content):
        return False
    if not check:
        with prefix.lock("modulefile"):
            prefix.claim(prefix.modulefile)
            return write_atomically(prefix.modulefile, content)
    return True


def link_modulefile(prefix: Prefix, folder: str, check: bool) -> bool:
    link = Path(folder, "fxstack")
    if links_here(prefix, link):
        return False
    if os.path.lexists(str(link)):
        raise FxstackError(
            f"{link} exists and is not this prefix's. Move it, or set fxstack_modulefile_link_dir to "
            'another folder, or to "" for no link.'
        )
    if not check:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(prefix.modulefile)
    return True


def links_here(prefix: Prefix, link: Path) -> bool:
    return link.is_symlink() and os.readlink(str(link)) == str(prefix.modulefile)


def _csh_word(text: str) -> str:
    return shlex.quote(text).replace("!", "\\!")
