"""`fxstack import-env`: the env.src of Fujitsu's build scripts as inventory variables."""

from __future__ import annotations

import json
import re
import textwrap
from pathlib import Path
from typing import Mapping

from fxstack._core import user_text
from fxstack._core.errors import BadInputError
from fxstack._core.proxy import WRITE_HTTP, Proxy
from fxstack._stacks import shell
from fxstack._stacks.shell import Value

CHECK = "CHECK:"
_SAFE_JOBS = 8  # more has run out of an A64FX's 32 GiB
_FLAG = r"fjenv_(?:use_venv|use_fcc|offline_install)"
_DIALECTS = {
    "early": "the early scripts, which install into INSTALL_PATH",
    "manual": "the TensorFlow 2.2.0 manual",
    "2.7": "the TensorFlow 2.7 scripts",
}
# What the scripts derive for their own use.
_INTERNAL = re.compile(
    r"fjenv_(src_sourced|debug|unuse_cache)|TENSORFLOW_TOP|(DOWNLOAD|WHL|WHEEL|PIP_PACKAGE|LD_LIBRARY)_PATH"
    r"|TF_DISTDIR|(PIP3|WGET|GIT)_OPTIONS|CONFIG_BAZEL(_STARTUP)?|(ONEDNN|XED_ROOT)_DIR|PATH|INCLUDE|LC_ALL"
    r"|TMPDIR|PREFIX"
)


def convert(file: Path, environment: Mapping[str, str]) -> str:
    """YAML for an inventory's group_vars. `environment` stands for that of the shell that sources it."""
    text = user_text.read(file)
    try:
        fresh = {name: value for name, value in environment.items() if name != "fjenv_src_sourced"}
        return _Inventory(text, shell.read(text, fresh)).write()
    except BadInputError as error:
        raise BadInputError(f"{file}{',' if str(error).startswith('line') else ''} {error}") from None


def _dialect(text: str, variables: Mapping[str, Value]) -> str:
    """How a file tests its flags says more than how it sets them, since users edit only the latter."""
    code = re.sub(r"(?m)(^|\s)#.*", "", text)
    if re.search(_FLAG + r"[:\-}\"]* +==? +[\"']?true", code):
        return "2.7"
    if re.search(r"\[ +\"\$\{?" + _FLAG + r"[:\-}]*\" +\]", code):
        return "manual"
    if re.search(_FLAG + ":=", code):
        return "2.7"
    early = {"INSTALL_PATH", "VENV_NAME"} & set(variables) and not re.search(_FLAG, code)
    return "early" if early else "manual"


def _scalar(text: str) -> str:
    """Ansible would run a value with braces as a template."""
    return ("!unsafe " if re.search(r"\{[{%#]", text) else "") + json.dumps(text, ensure_ascii=False)


class _Inventory:
    def __init__(self, text: str, reading: shell.Reading) -> None:
        self._variables, self._not_run = reading.variables, reading.not_run
        self._dialect = _dialect(text, reading.variables)
        self._has_flags = self._dialect != "early" and bool(re.search(_FLAG, text))
        self._used: set[str] = set()
        self._lines = ["---"]

    def write(self) -> str:
        self._comment(
            f"For an inventory's group_vars/all.yml. From an env.src of {_DIALECTS[self._dialect]}."
        )
        self._stack()
        self._prefix()
        self._compiler()
        self._jobs()
        self._proxy()
        self._lines.append("")
        self._without_counterpart()
        return "\n".join(self._lines).rstrip() + "\n"

    def _stack(self) -> None:
        if self._dialect == "2.7":
            self._check("There is no stack for 2.7. tf2.2 is the one that fcc builds; tf2.20 needs GCC 12.")
        self._lines += ["fxstack_stack: tf2.2", "fxstack_provider: spack"]

    def _prefix(self) -> None:
        name = "INSTALL_PATH" if self._dialect == "early" else "PREFIX"
        prefix = self._path(name)
        if not prefix:
            raise BadInputError(f"does not set {name}. Check that it is the vendor's env.src, and set it.")
        self._comment(f"{name}. Releases go into folders of their own there; the vendor's install stays.")
        self._lines.append(f"fxstack_prefix: {_scalar(prefix)}")

    def _compiler(self) -> None:
        uses_fcc = self._flag("fjenv_use_fcc") if self._has_flags else True
        root = self._path("TCSDS_PATH")
        if uses_fcc and not root:
            raise BadInputError(
                "builds with fcc but does not set TCSDS_PATH. Set it to the compiler's folder."
            )
        if uses_fcc:
            self._site(root)
            self._lines.append(f"fxstack_spack_compiler_dir: {_scalar(root)}")
        else:
            self._check("fjenv_use_fcc is off, so this builds with GCC and without SSL2.")
            self._lines.append("fxstack_spack_site: gcc")
        if root:
            self._lines += ["fxstack_mpi: fujitsu", f"fxstack_mpi_root: {_scalar(root)}"]

    def _site(self, root: str) -> None:
        has_tcs = re.search(r"/FJSVxtclanga/|/tcsds-", root)
        if has_tcs:
            self._check(
                "This compiler is that of FX1000 and of Fugaku. On Fugaku, write fugaku. Without SSH to "
                "compute nodes, add `fxstack_executor: pjm`."
            )
        elif not re.search(r"/FJSVstclanga/|/cp-\d", root):
            self._check("TCSDS_PATH does not tell the machine. Write fx700, fx1000 or fugaku.")
        self._lines.append(f"fxstack_spack_site: {'fx1000' if has_tcs else 'fx700'}")

    def _jobs(self) -> None:
        jobs = self._value("MAX_JOBS")
        if not jobs.text:
            return
        if not re.fullmatch(r"\d{1,4}", jobs.text) or not 1 <= int(jobs.text) <= 1024:
            raise BadInputError(f"line {jobs.line}: MAX_JOBS is not a number from 1 to 1024. Correct it.")
        if int(jobs.text) > _SAFE_JOBS:
            self._check(
                f"MAX_JOBS. More than {_SAFE_JOBS} jobs can run out of an A64FX's memory. "
                "Delete the next line, and the number follows the memory."
            )
        self._lines.append(f"fxstack_build_jobs: {int(jobs.text)}")

    def _proxy(self) -> None:
        proxies = {}
        for name in ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"):
            value = self._value(name, secret=True)
            if value.text:
                proxies[name] = _parse_proxy(name, value)
        if not proxies:
            return
        name, proxy = next(iter(proxies.items()))
        if any(other != proxy for other in proxies.values()):
            self._check(f"The file names different proxies, and fxstack takes one. This is {name}.")
        if proxy.password:
            self._check("The password is left out. Put it in Ansible Vault as vault_proxy_password.")
        if proxy.uses_tls:
            self._check(WRITE_HTTP)
        bypass = self._value("no_proxy").text, self._value("NO_PROXY").text
        self._lines += ["fxstack_proxy:", f"  url: {_scalar(proxy.url)}"]
        self._lines += [f"  user: {_scalar(proxy.user)}"] if proxy.user else []
        self._lines += ['  password: "{{ vault_proxy_password }}"'] if proxy.password else []
        hosts = re.findall(r"[^,\s]+", bypass[0] or bypass[1])
        if not all(map(user_text.is_legible, hosts)):
            raise BadInputError("has a character in no_proxy that no host name has. Retype it.")
        self._lines += [f"  no_proxy: [{', '.join(map(_scalar, hosts))}]"] if hosts else []

    def _without_counterpart(self) -> None:
        if self._has_flags and self._flag("fjenv_offline_install"):
            self._check("fjenv_offline_install is on. See 'Offline' in docs/vendor-scripts.md.")
        venv = self._names("VENV_PATH|VENV_NAME|fjenv_use_venv")
        if venv:
            self._comment(
                f"Not needed, as each release is a venv, at PREFIX/ARCH/current: {', '.join(venv)}."
            )
        for name in self._names("CC|CXX"):
            if not re.fullmatch(r"(fcc|FCC) -Nclang( -Knolargepage)?", self._variables[name].text):
                self._check(f"{self._located(name)} is not the vendor's. The recipes choose the flags.")
        internal = self._names(_INTERNAL.pattern)
        if internal:
            self._comment(f"Only the vendor's scripts need: {', '.join(internal)}.")
        rest = self._names(".*")
        if rest:
            self._check(f"These have no counterpart: {', '.join(map(self._located, rest))}.")
        stock = {self._variables[name].needs_shell for name in internal}
        for line in self._not_run:
            note = self._comment if line in stock else self._check
            note(f"line {line} needs a shell and was not run. No value above is taken from it.")

    def _names(self, pattern: str) -> list[str]:
        """Those not yet accounted for."""
        names = [name for name in self._variables if name not in self._used and re.fullmatch(pattern, name)]
        self._used.update(names)
        return names

    def _located(self, name: str) -> str:
        return f"{name} (line {self._variables[name].line})"

    def _value(self, name: str, secret: bool = False) -> Value:
        self._used.add(name)
        value = self._variables.get(name, Value())
        if value.needs_shell:
            raise BadInputError(
                f"line {value.needs_shell} needs a shell to run, and {name} depends on it. "
                "Write the value itself, in quotes if it has spaces."
            )
        if value.inherited:
            source = "a value" if secret else ", ".join(sorted(value.inherited))
            self._check(f"{name} takes {source} from the environment of this command.")
        return value

    def _flag(self, name: str) -> bool:
        text = self._value(name).text
        if self._dialect == "2.7":
            if text not in ("true", "false", ""):
                self._check(f"{self._located(name)} is off: in this dialect only `true` means true.")
            return text == "true"
        if text.lower() in ("false", "no", "n", "off", "0"):
            self._check(f"{name}={text} means true in this dialect, where only an empty value is false.")
        return bool(text)

    def _path(self, name: str) -> str:
        value = self._value(name)
        if value.unset:
            raise BadInputError(
                f"line {value.line}: {name} uses {', '.join(sorted(value.unset))}, which is not set here. "
                f"Run: {' '.join(f'{unset}=...' for unset in sorted(value.unset))} fxstack import-env FILE"
            )
        if not user_text.is_legible(value.text):
            raise BadInputError(
                f"line {value.line}: {name} has an invisible character, such as a full-width space, "
                "or is not UTF-8. Retype it."
            )
        if value.text and not re.fullmatch(r"/[^:]*", value.text):
            raise BadInputError(
                f"line {value.line}: {name} is not a path that starts with / and has no colon. "
                "Correct it; bash leaves a ~ in quotes as it is."
            )
        return value.text

    def _check(self, text: str) -> None:
        self._comment(f"{CHECK} {text}")

    def _comment(self, text: str) -> None:
        self._lines += textwrap.wrap(text, 110, initial_indent="# ", subsequent_indent="#   ")


def _parse_proxy(name: str, value: Value) -> Proxy:
    url = value.text if "://" in value.text else f"http://{value.text}"  # as curl reads it
    try:
        proxy = Proxy.from_setting({"url": url})
        if not value.unset and user_text.is_legible(url + proxy.user):
            return proxy
    except BadInputError:
        pass
    raise BadInputError(
        f"line {value.line}: {name} must look like http://USER:PASSWORD@HOST:PORT, with any $ in the "
        "password URL-encoded, and with every variable in it set."
    )
