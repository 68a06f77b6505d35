"""A pytest plugin that points testinfra at the running lab. Every scenario loads it."""

# testinfra ships no type information.
# mypy: disable-error-code="import-untyped"

from typing import Protocol

import pytest
import testinfra
from fxlab import ssh
from fxlab.controller import Controller
from fxlab.settings import Lab
from testinfra.host import Host


class Connect(Protocol):
    def __call__(self, name: str, user: str = "root") -> Host: ...


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run a test that takes `host` on every node, unless its module sets `testinfra_hosts`."""
    if "host" in metafunc.fixturenames and not hasattr(metafunc.module, "testinfra_hosts"):
        nodes = ssh.running_nodes(Lab.from_environment())
        if not nodes:  # An empty list would skip every test, and pass.
            pytest.fail("the lab is down: run `molecule converge` first", pytrace=False)
        metafunc.module.testinfra_hosts = nodes


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """`make` shows this file last, since molecule goes on to print pages of its own."""
    if report.failed:
        causes = [line[:300] for line in report.longreprtext.splitlines() if line.startswith((">", "E "))]
        with (Lab.from_environment().state / "failures").open("a", encoding="utf-8") as file:
            print(f"FAILED {report.nodeid}", *causes[:12], sep="\n", file=file)


@pytest.fixture(scope="session")
def node() -> Connect:
    """`node("cn1", user="alice")` is that user's own SSH login on that node."""
    lab = Lab.from_environment()

    def connect(name: str, user: str = "root") -> Host:
        if name not in ssh.running_nodes(lab):
            pytest.fail(f"{name} is not up: list it under `platforms` in molecule.yml", pytrace=False)
        return testinfra.get_host(f"ssh://{user}@{name}", ssh_config=str(ssh.config_path(lab)))

    return connect


@pytest.fixture(scope="session")
def controller(tmp_path_factory: pytest.TempPathFactory) -> Controller:
    """Runs further playbooks on the scenario's inventory."""
    return Controller(Lab.from_environment(), tmp_path_factory.mktemp("controller"))
