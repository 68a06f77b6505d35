"""Which distribution a host runs."""

import re
import shlex
from typing import Dict

_EL = {"rhel", "centos", "rocky", "almalinux"}


def parse_os_release(text: str) -> Dict[str, str]:
    fields = {key: "".join(shlex.split(value)) for key, value in re.findall(r"(?m)^(\w+)=(.*)$", text)}
    kin = {fields.get("ID", ""), *fields.get("ID_LIKE", "").split()}
    return {
        "id": fields.get("ID", "unknown"),
        "name": fields.get("PRETTY_NAME", "an unknown Linux"),
        "family": "el" if kin & _EL else "debian" if "debian" in kin else "other",
        "major": fields.get("VERSION_ID", "").partition(".")[0],
        "release": fields.get("VERSION_ID", ""),
    }
