"""What a list of downloads was derived from. The recipes import this: Python 3.6."""

from typing import Callable

from fxstack._files import Json, fingerprint


def inputs(listing: Json, source: Callable[[str], Json]) -> str:
    settings = [listing.get("environment"), listing.get("skip"), listing.get("platforms")]
    return fingerprint([source(listing["workspace"]), source("bazel"), *settings])


def is_stale(listing: Json, source: Callable[[str], Json]) -> bool:
    return listing["downloads"] is not None and listing.get("inputs") != inputs(listing, source)
