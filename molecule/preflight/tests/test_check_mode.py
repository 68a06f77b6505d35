"""site.yml in check mode, on nodes that are still bare."""

import re

import pytest

STATE = "rpm -qa | sort | sha256sum; find /etc /opt /shared /home | sort | sha256sum"


def test_it_tells_what_a_run_would_do_and_changes_nothing(controller, node):
    before = [node(name).check_output(STATE) for name in ("cn1", "cn2")]
    outcome = controller.play("site.yml", "--check", "--diff").require_success()
    assert [node(name).check_output(STATE) for name in ("cn1", "cn2")] == before
    assert outcome.changes("Install the missing packages") == ["cn1", "cn2"]
    assert "\n+python3.11\n" in outcome.output
    assert re.search(r"On cn1, a deployment would install [^[]* glibc-devel ", outcome.text)  # a dependency
    assert outcome.changes("Python") == []  # the package brings it
    assert outcome.changes("Compile") == ["cn1"]
    assert outcome.changes("Activate") == ["cn1", "cn2"]
    assert "+++ after: /etc/modulefiles/fxstack" in outcome.output
    assert outcome.tasks <= 35


@pytest.mark.parametrize(
    ("option", "roles"),
    [
        ("--tags=fxstack_venv", "survey os_packages python venv"),
        ("--tags=fxstack_training", "survey mpi samples training release"),  # release has the summary
        (
            "--skip-tags=fxstack_venv,fxstack_proxy",
            "survey preflight os_packages python mpi samples modulefile release training",
        ),
    ],
)
def test_a_tag_brings_the_roles_that_it_needs_and_skipping_one_leaves_them(controller, option, roles):
    assert controller.play("site.yml", "--check", option).require_success().roles == set(roles.split())
