"""Which recipe builds each sdist in a stack's lock."""

from fxstack._core.files import Json

_ALONE = ("grpcio", "h5py", "horovod", "numpy", "scipy", "sentencepiece")
# In build order: kiwisolver's setup imports cppy.
FOR_SAMPLES = ("cppy", "kiwisolver", "pillow", "matplotlib", "lxml", "pycocotools")


def recipe(entry: Json) -> str:
    """Empty for a wheel. An sdist that a site adds to its stack goes to fx-sdists."""
    if entry["use"] != "source":
        return ""
    if entry["name"] in _ALONE:
        return f"fx-{entry['name']}"
    return "fx-sample-sdists" if entry["name"] in FOR_SAMPLES else "fx-sdists"
