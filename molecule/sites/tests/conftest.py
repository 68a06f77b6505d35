import shlex
import subprocess

import pytest
from fxlab import ssh
from fxlab.settings import Lab


@pytest.fixture(scope="session")
def typed():
    """What a line prints in a user's own shell, less the banner. testinfra would choke on its encoding."""

    def run(user, node, line, status=0):
        command = ["ssh", "-F", ssh.config_path(Lab.from_environment()), f"{user}@{node}", line]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        assert done.returncode == status, done
        return done.stdout.decode(errors="replace").rpartition("Welcome\n")[2].strip()

    return run


@pytest.fixture(scope="session")
def prefix():
    return shlex.quote("/shared/deep learning/fx stack")
