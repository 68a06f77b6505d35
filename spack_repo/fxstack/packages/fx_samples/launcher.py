"""Runs one program of a sample, with that sample's tree on the path and no other's."""

import importlib
import importlib.util
import runpy
import sys
import sysconfig
import types
from pathlib import Path
from typing import List


def import_lvis_without_opencv() -> None:
    """Object detection imports lvis for a metric. lvis imports OpenCV, but only to draw."""
    if importlib.util.find_spec("lvis") and not importlib.util.find_spec("cv2"):
        sys.modules["cv2"] = types.ModuleType("cv2")
        importlib.import_module("lvis")
        del sys.modules["cv2"]  # others who try for OpenCV must learn that it is absent


def main(tree: str, path: List[str], program: str) -> None:
    root = Path(__file__).resolve().parents[1] / tree
    ours = [(root / program).parent, *(root / folder for folder in path)]
    # After `spack load`, the backport of dataclasses would hide the standard library's.
    sys.path[:1] = [*map(str, ours), sysconfig.get_path("stdlib")]
    if "object_detection" in Path(program).parts:
        import_lvis_without_opencv()
    runpy.run_path(str(root / program), run_name="__main__")
