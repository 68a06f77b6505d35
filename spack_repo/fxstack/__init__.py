"""fxstack's Spack recipes. Spack may run on EL8's Python 3.6, so all code here keeps to that."""

import sys
from pathlib import Path

CLONE = Path(__file__).resolve().parents[2]

# The recipes share fxstack._node with the wheel provider.
if str(CLONE / "src") not in sys.path:
    sys.path.insert(0, str(CLONE / "src"))
