"""`fxstack bundle verify`: is it as it was made, and is it all that the target needs?"""

from __future__ import annotations

from pathlib import Path

from fxstack._bundle import checksums, parts, sbom, signature
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._node.bundle.reader import Bundle

_MOST_SHOWN = 20


def examine(path: Path, signers: str = "") -> Json:
    try:
        bundle = Bundle(path)
    except BadInputError:
        raise
    except FxstackError as error:
        return {"file": str(path), "ok": False, "problems": [str(error)]}
    found = problems(bundle, signers)
    return {**summary(bundle), "ok": not found, "problems": found}


def summary(bundle: Bundle) -> Json:
    archive = bundle.archive
    return {
        "file": str(bundle.path),
        "id": archive.id,
        "stack": bundle.stack,
        "arch": bundle.arch,
        "parts": list(bundle.parts),
        "bases": [str(base.path) for base in bundle.archives[1:]],
        "signer": signature.signer_of(archive) or None,
    }


def problems(bundle: Bundle, signers: str = "") -> list[str]:
    """If a signer is asked for, nothing is parsed that it did not sign."""
    untrusted = list(filter(None, [signature.problem(bundle.archive, signers)]))
    if untrusted and signers:
        return untrusted
    return [*untrusted, *bundle.framing_damage(), *(bundle.content_damage() or _gaps(bundle))]


def _gaps(bundle: Bundle) -> list[str]:
    found = [*checksums.lacking(bundle, sbom.PATH), *checksums.gaps(bundle, "stack")]
    present = {path.partition("/")[0] for path in bundle.files}
    for name in parts.NAMES:
        if name in bundle.parts:
            try:
                found += parts.source(name).gaps(bundle)
            except FxstackError as error:
                found.append(str(error))
            except (ValueError, KeyError, TypeError) as error:
                found.append(f"The part {name} is malformed ({error!r}). {checksums.MAKE_AGAIN}")
        elif name in present:
            found.append(f"The manifest does not name the part {name}. {checksums.MAKE_AGAIN}")
    unknown = sorted(set(bundle.parts) - set(parts.NAMES))
    found += [f"This fxstack cannot check the part {name}. Update fxstack." for name in unknown]
    return list(dict.fromkeys(found))


def first_of(found: list[str]) -> list[str]:
    more = len(found) - _MOST_SHOWN
    return found[:_MOST_SHOWN] + ([f"And {more} more; `bundle verify --json` lists all."] if more > 0 else [])
