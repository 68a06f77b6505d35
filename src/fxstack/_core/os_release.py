"""Which distribution a host runs."""

import re
import shlex

from fxstack._core.typed_dict import TypedDict

_EL = {"rhel", "centos", "rocky", "almalinux"}


class OsRelease(TypedDict):
    id: str
    name: str
    family: str  # el, debian or other
    major: str
    release: str


def parse_os_release(text: str) -> OsRelease:
    fields = {key: "".join(shlex.split(value)) for key, value in re.findall(r"(?m)^(\w+)=(.*)$", text)}
    kin = {fields.get("ID", ""), *fields.get("ID_LIKE", "").split()}
    return {
        "id": fields.get("ID", "unknown"),
        "name": fields.get("PRETTY_NAME", "an unknown Linux"),
        "family": "el" if kin & _EL else "debian" if "debian" in kin else "other",
        "major": fields.get("VERSION_ID", "").partition(".")[0],
        "release": fields.get("VERSION_ID", ""),
    }
