"""Settings that keep the samples' sdists off the network and off the build host's libraries."""

import configparser
from pathlib import Path

_PILLOW_OFF = ("freetype", "imagequant", "jpeg2000", "lcms", "tiff", "webp", "webpmux", "xcb")
_SETUP_CFG = {
    # It would download FreeType. Its LTO needs the compiler's own ar and ranlib; fcc has none.
    "matplotlib": {"libs": {"system_freetype": "True", "enable_lto": "False"}},
    # It would link whichever of these the host has. The samples read JPEG and PNG only.
    "pillow": {"build_ext": {f"disable_{feature}": "1" for feature in _PILLOW_OFF}},
}


def configure(name: str, source: Path) -> None:
    """Add to the tree's setup.cfg."""
    if name not in _SETUP_CFG:
        return
    settings = configparser.RawConfigParser()
    settings.read(str(source / "setup.cfg"), encoding="utf-8")
    settings.read_dict(_SETUP_CFG[name])
    with (source / "setup.cfg").open("w", encoding="utf-8") as file:
        settings.write(file)
