"""pack_spack.py FOLDER: tar the Spack in SPACK_ROOT for the lab, which cannot reach Spack's publisher.

Writes FOLDER/archives.json, a value for fxstack_spack_archives.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from tests.spack.harness import packages_root

if not os.environ.get("SPACK_ROOT"):
    sys.exit("This scenario needs Spack: set SPACK_ROOT. See docs/testing.md.")
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
parts = {
    "spack": (os.environ["SPACK_ROOT"], ["bin", "etc/spack/defaults", "lib", "share"]),
    "packages": (packages_root(), ["repos"]),
}
archives = {}
for name, (root, members) in parts.items():
    file = folder / f"{name}.tar"
    options = ["--exclude=__pycache__", "--sort=name", f"--transform=s,^,{name}/,S"]
    subprocess.run(
        ["tar", "--create", f"--file={file}", *options, f"--directory={root}", *members], check=True
    )
    archives[name] = {"url": file.as_uri(), "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
(folder / "archives.json").write_text(json.dumps(archives))
