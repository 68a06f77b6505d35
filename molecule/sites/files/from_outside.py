"""from_outside.py NODE: what a node cannot do to itself. Needs the sources of Debian's `locales`."""

import sys
import tempfile
from pathlib import Path

from fxlab.controller import Controller
from fxlab.engine import find_engine
from fxlab.process import run
from fxlab.settings import Lab

node, lab = sys.argv[1], Lab.from_environment()
with tempfile.TemporaryDirectory() as folder:
    run("localedef", "--inputfile=ja_JP", "--charmap=EUC-JP", f"{folder}/ja_JP.eucjp")
    find_engine(lab)("cp", f"{folder}/ja_JP.eucjp", f"{lab.container(node)}:/usr/lib/locale/")
    Controller(lab, Path(folder)).mount(node, "-o", "remount,bind,noexec", "/tmp")
