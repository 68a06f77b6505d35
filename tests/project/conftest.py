import os
from pathlib import Path

import pytest

from fxstack._core.files import Json
from tests.support import REPO


@pytest.fixture
def ansible(tmp_path: Path) -> Json:
    """Options for running Ansible's commands from the clone."""
    own = {"ANSIBLE_CONFIG": str(REPO / "ansible.cfg"), "ANSIBLE_HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return {"cwd": REPO, "env": {**kept, **own}}
