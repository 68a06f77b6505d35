"""The CAs that the controller trusts beside the system's: the setting's and the environment's."""

from __future__ import annotations

import os
import ssl
from pathlib import Path
from typing import Mapping, Sequence

from fxstack._node.proxy_files import ca_bundle
from fxstack._proxy import Proxy

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Trust:
    def __init__(self, pem: str, variables: Mapping[str, str]) -> None:
        self.context = ssl.create_default_context()
        # Python 3.13 alone would refuse many a site's CA, for lack of a key usage.
        self.context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.unusable = ""  # no error until a certificate fails: a stale variable may do no harm
        self._pem = pem
        self._paths: list[str] = []
        if pem:
            self.context.load_verify_locations(cadata=pem)
        for name in filter(variables.get, _VARIABLES):
            try:
                self.add(variables[name])
            except OSError:
                self.unusable += f" {name} names {variables[name]}, which is no readable PEM file."

    def add(self, path: str) -> None:
        if path in self._paths:
            return
        if os.path.isdir(path):
            self.context.load_verify_locations(capath=path)
        else:
            self.context.load_verify_locations(cafile=path)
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
