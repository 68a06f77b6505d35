"""The CAs that the controller trusts beside the system's: the setting's and the environment's."""

from __future__ import annotations

import os
import ssl
from pathlib import Path
from typing import Mapping, Sequence

from fxstack._core.proxy import Proxy, ca_bundle

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Trust:
    def __init__(self, pem: str, variables: Mapping[str, str]) -> None:
        self.unusable = ""  # no error until a certificate fails: a stale setting may do no harm
        self._pem = pem
        self._paths: list[str] = []
        for name in filter(variables.get, CA_VARIABLES):
            self.add(variables[name], name)

    def add(self, path: str, setting: str) -> None:
        if path in self._paths:
            return
        try:
            place = {"capath" if os.path.isdir(path) else "cafile": path}
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(**place)
        except OSError:
            self.unusable += f" {setting} names {path}, which is no readable PEM file."
        else:
            self._paths.append(path)

    def bundle(self, others: Sequence[str] = ()) -> str:
        """All in one, with the files `others`, as a tool takes one file. Empty if the system's will do."""
        if not self._pem and not self._paths:
            return ""
        paths = dict.fromkeys(filter(None, [ssl.get_default_verify_paths().cafile, *self._paths, *others]))
        files = [
            file for path in map(Path, paths) for file in (path, *path.glob("*.[0-9]")) if file.is_file()
        ]
        pems = [self._pem, *(file.read_bytes().decode("ascii", "ignore") for file in files)]
        return ca_bundle(Proxy(ca_pem="\n".join(pems)))
