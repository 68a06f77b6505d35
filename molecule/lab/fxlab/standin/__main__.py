"""Builds the signed repository in /srv/repo, and records the bare node's packages as installed."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .catalog import RPMS
from .package import build

DEBS = Path("/build/debs")
REPOSITORY = Path("/srv/repo")
PUBLIC_KEY = Path("/etc/pki/rpm-gpg/RPM-GPG-KEY-rockyofficial")
SIGNER = "fxstack lab <lab@fxstack.invalid>"


def _run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True)


def _sign(packages: list[Path], home: Path) -> None:
    """Sign with a key that is thrown away with `home`."""
    home.mkdir(mode=0o700)
    os.environ["GNUPGHOME"] = str(home)
    _run("gpg", "--batch", "--passphrase=", "--quick-generate-key", SIGNER, "rsa2048", "sign", "never")
    _run("gpg", "--armor", "--output", PUBLIC_KEY, "--export", SIGNER)
    _run("rpmsign", "--define=__gpg /usr/bin/gpg", f"--define=_gpg_name {SIGNER}", "--addsign", *packages)
    _run("gpgconf", "--kill", "gpg-agent")


def main() -> None:
    output = REPOSITORY / "Packages"
    output.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        packages = list(pool.map(lambda rpm: build(rpm, DEBS, Path(work), output), RPMS))
        _sign(packages, Path(work, "gnupg"))
    _run("createrepo_c", "--quiet", "--no-database", REPOSITORY)
    shutil.copy(PUBLIC_KEY, REPOSITORY)  # As at the top of a DVD.
    bare = [path for rpm, path in zip(RPMS, packages, strict=True) if rpm.preinstalled]
    _run("rpm", "--install", "--justdb", "--nosignature", *bare)


if __name__ == "__main__":
    main()
