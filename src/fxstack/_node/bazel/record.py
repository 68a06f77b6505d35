"""A stack's list of bazel's downloads, sources/NAME-downloads.json. See docs/sources.md."""

from typing import Callable, List, Optional

from fxstack._core.files import Json, fingerprint


def inputs(listing: Json, source: Callable[[str], Json]) -> str:
    """What a list was recorded from. Stored lists have "skip" in this, though nothing else reads it."""
    settings = [listing.get("environment"), listing.get("skip"), listing.get("platforms")]
    return fingerprint([source(listing["workspace"]), source("bazel"), *settings])


def is_stale(listing: Json, source: Callable[[str], Json]) -> bool:
    return listing["downloads"] is not None and listing.get("inputs") != inputs(listing, source)


def pending(listing: Json) -> List[str]:
    """The architectures that have no list yet."""
    return list(listing["platforms"] if listing["downloads"] is None else listing.get("pending", ()))


def downloads(listing: Json, arch: str) -> Optional[List[Json]]:
    """None if there is no list for `arch`, and bazel has to download for itself."""
    if arch not in listing["platforms"] or arch in pending(listing):
        return None
    return [entry for entry in listing["downloads"] if entry.get("arch", arch) == arch]
