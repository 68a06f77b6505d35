"""Whether `module load fxstack` works in a user's own login shell, and the cure where MODULEPATH is to blame.

OpenHPC's Lmod looks only in its own shared folder, which is not one node's to change.
"""

import contextlib
import os
import pwd
import re
from pathlib import Path
from typing import List, Optional

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.files import delete, write_atomically
from fxstack._core.prefix import NODE_STATE, Prefix
from fxstack._core.process import attempt, become
from fxstack._node.release import modulefile

MODULES = NODE_STATE / "modulefiles"
_NOTE = "# Written by fxstack, so that `module load fxstack` finds it.\n"
# Their names put them after the module system's own.
_PROFILES = {
    Path("/etc/profile.d/zz-fxstack.sh"): f"""{_NOTE}case ":${{MODULEPATH-}}:" in
    ::|*:{MODULES}:*) ;;
    *) MODULEPATH="$MODULEPATH:{MODULES}" ;;
esac
""",
    Path("/etc/profile.d/zz-fxstack.csh"): f"""{_NOTE}if ($?MODULEPATH) then
    if (":${{MODULEPATH}}:" !~ *:{MODULES}:*) setenv MODULEPATH "${{MODULEPATH}}:{MODULES}"
endif
""",
}


def variable(_: Prefix, user: str, name: str, after: str) -> Optional[str]:
    """Its value in that user's login shell, once the command `after` has run there."""
    shell = pwd.getpwnam(user).pw_shell
    become(user)
    shell = "/bin/bash" if os.path.basename(shell) in ("", "nologin", "false") else shell
    script = f"{after}\necho\nprintenv {name} | sed s/^/FXSTACK-VALUE=/"
    output = attempt(["/bin/sh", "-c", 'printf "%s\\n" "$1" | "$0" -l', shell, script], 60)[1]
    found = re.search(r"(?m)^FXSTACK-VALUE=(.*)", output)
    return found.group(1) if found else None


def add_to_module_path(prefix: Prefix, check: bool) -> List[Diff]:
    changes = modulefile.link(prefix, str(MODULES), check)
    for file, text in _PROFILES.items():
        changes += diffs.of_file(file, text)
        if not check:
            write_atomically(file, text.encode())
    return changes


def remove(prefix: Prefix, check: bool) -> List[str]:
    removed = modulefile.unlink(prefix, str(MODULES), check)
    files = [file for file in _PROFILES if removed and file.exists()]
    if removed and not check:
        for file in files:
            delete(file)
        with contextlib.suppress(OSError):
            MODULES.rmdir()
    return [*removed, *map(str, files)]
