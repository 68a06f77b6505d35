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
        self.unusable = ""  # no error until a certificate fails: a stale setting may do no harm
        self._pem = pem
        self._paths: list[str] = []
        self.context = self.new_context()
        for name in filter(variables.get, _VARIABLES):
            self.add(variables[name], name)

    def new_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        # Python 3.13 alone would refuse many a site's CA, for lack of a key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self._pem:
            context.load_verify_locations(cadata=self._pem)
        for path in self._paths:
            _load(context, path)
        return context

    def add(self, path: str, setting: str) -> None:
        if path in self._paths:
            return
        try:
            _load(self.context, path)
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


def _load(context: ssl.SSLContext, path: str) -> None:
    if os.path.isdir(path):
        context.load_verify_locations(capath=path)
    else:
        context.load_verify_locations(cafile=path)
