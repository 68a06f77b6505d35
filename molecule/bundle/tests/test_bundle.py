"""What the bundle role writes, and what a node does with it when there is no mirror."""

import json
import subprocess

import pytest


@pytest.fixture
def bundle(controller):
    return controller.lab.state / "bundle.tar"


def test_it_is_whole_and_signed(controller, bundle):
    signers = controller.lab.state / "id_ed25519.pub"
    command = ["fxstack", "bundle", "verify", "--json", "--signers", signers, bundle]
    report = json.loads(subprocess.check_output(command))
    assert (report["ok"], report["arch"], report["parts"]) == (True, "x86_64", ["rpms", "data"])


def test_preflight_names_the_part_that_is_left_out_and_changes_nothing(controller, node, tmp_path):
    outcome = controller.play("site.yml", fxstack_cache_dir=str(tmp_path))
    assert outcome.status == 2
    assert "ERROR [bundle] cn1:" in outcome.text
    assert "with the part python;" in outcome.text
    assert not node("cn1").file("/shared/fxstack").exists
    assert not node("cn1").exists("make")


def test_a_bundle_for_another_architecture_is_refused(controller, node, tmp_path):
    other = {"fxstack_bundle": str(tmp_path / "arm.tar"), "fxstack_bundle_rpm_repositories": []}
    controller.converge(
        **other, fxstack_bundle_arch="aarch64", fxstack_bundle_only=["data"]
    ).require_success()
    outcome = controller.play("playbooks/deploy.yml", **other)
    assert (outcome.status, outcome.changed) == (2, 0)
    assert "arm.tar is for aarch64, and cn1 is x86_64" in outcome.text
    assert not node("cn1").file("/shared/fxstack").exists


def test_without_rpms_preflight_lists_the_missing_packages(controller, tmp_path):
    bare = {"fxstack_bundle": str(tmp_path / "bare.tar"), "fxstack_bundle_rpm_repositories": []}
    controller.converge(**bare, fxstack_bundle_only=["data"]).require_success()
    outcome = controller.play("playbooks/preflight.yml", **bare)
    assert "Ask the admin for: dnf install cmake" in outcome.text
    assert "does not answer" not in outcome.text  # the node's own repository was not asked


def test_with_no_mirror_the_rpms_are_shipped(controller, node):
    controller.play("molecule/os_packages/converge.yml").require_success()
    assert node("cn1").check_output("python3.11 -c 'print(6 * 7)'") == "42"
    assert not node("cn1").file("/etc/yum.repos.d/fxstack-mirror.repo").exists
