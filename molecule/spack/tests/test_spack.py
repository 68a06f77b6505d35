"""The spack provider, from a bundle. The tests run in this order, and the later ones change the nodes."""

import json
import os
import shutil
from pathlib import Path

STATE = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])
PREFIX = "/opt/fxstack"
SPACK = f"{PREFIX}/$(uname -m)/spack"
ALLREDUCE = "{0}/bin/fxstack run --ranks-per-node 2 -- {0}/bin/fxstack sample allreduce"
CC1PLUS = "$(/opt/rh/gcc-toolset-12/root/usr/bin/g++ -print-prog-name=cc1plus)"


def current(prefix=PREFIX):
    return f"{prefix}/$(uname -m)/current"


def logs(host, name):
    return host.check_output(f"cat {PREFIX}/.fxstack/logs/spack-{name}-$(uname -m).log")


def test_the_nodes_have_no_route_out(host):
    assert host.check_output("ip route show default") == ""


def test_other_variants_than_the_bundles_are_refused(controller):
    outcome = controller.converge(fxstack_spack_variants="~wheel")
    assert (bool(outcome.status), outcome.changed) == (True, 0)
    assert "is for the variants" in outcome.text


def test_one_rank_on_each_node_trained(node):
    result = json.loads(node("cn1").check_output(f"cat {PREFIX}/.fxstack/history-*.json"))["training"][
        "result"
    ]
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "mpi")
    assert result["test_accuracy"] >= 0.85


def test_the_release_is_of_the_same_kind_as_the_wheel_providers(host, node):
    manifest = json.loads(host.check_output(f"cat {current()}/manifest.json"))
    assert (manifest["provider"], manifest["stack"], manifest["mpi"]["kind"]) == (
        "spack",
        "tf2.20",
        "openmpi",
    )
    bob = node(host.check_output("uname -n"), user="bob")
    assert json.loads(bob.check_output(f"{current()}/bin/fxstack doctor --json"))["ok"]
    assert bob.check_output(f". {current()}/bin/activate && horovodrun --version") == "0.28.1"


def test_only_the_first_node_compiled(node):
    assert "Executing phase: 'install'" in logs(node("cn1"), "fx-horovod")
    assert node("cn2").run("rpm -q gcc-toolset-12-gcc-c++").failed
    installed = logs(node("cn2"), "install")
    assert "Extracting fx-horovod-0.28.1" in installed
    assert "Good signature" in installed
    assert "Executing phase" not in installed


def test_the_signing_key_is_secret_and_stays_on_the_build_host(node):
    assert node("cn1").check_output(f"stat -c %a {SPACK}/signing-key") == "600"
    assert node("cn2").run(f"test -e {SPACK}/signing-key").failed
    assert node("cn1").run("pgrep gpg-agent").failed


def test_only_root_can_change_the_prefix(host):
    assert host.check_output(rf"find {PREFIX} ! -type l \( -perm /022 -o ! -user root \)") == ""


def test_a_second_cluster_with_another_prefix_installs_without_compiling(controller, node):
    """Its controller has an empty cache, and gets the binaries in a second bundle."""
    other, delta = "/opt/another/cluster", STATE / "binaries.tar"
    shutil.copytree(STATE / "inside/spack", STATE / "outside/spack")
    controller.play(
        "molecule/spack/outside.yml",
        fxstack_bundle=str(delta),
        fxstack_bundle_since=str(STATE / "bundle.tar"),
        fxstack_bundle_built=True,
    ).require_success()
    shutil.rmtree(STATE / "outside/spack")
    outcome = controller.converge(
        "--limit=cn1",
        fxstack_bundle=str(delta),
        fxstack_cache_dir=str(controller.scratch / "second-cache"),
        fxstack_prefix=other,
        fxstack_train=False,
        fxstack_modulefile_link_dir="",
    ).require_success()
    assert "Building" not in outcome.text
    node("cn1").check_output(f"mv {PREFIX} {PREFIX}.away")
    try:
        assert "sum: 3.0" in node("cn1", user="alice").check_output(ALLREDUCE.format(current(other)))
    finally:
        node("cn1").check_output(f"mv {PREFIX}.away {PREFIX} && rm -r {other}")


def test_a_failed_build_names_the_package_and_goes_on_from_it(controller, node):
    cn1 = node("cn1")
    active = cn1.check_output(f"readlink {current()}")
    cn1.check_output(f"printf '#!/bin/sh\\necho the compiler broke; exit 1\\n' > {CC1PLUS}")
    outcome = controller.converge(fxstack_spack_variants="+wheel ~mpi")
    assert outcome.status
    assert "Building fx-horovod@0.28.1 failed. The end of its log" in outcome.text
    assert "the compiler broke" in logs(cn1, "fx-horovod")
    assert "Building fx-tensorflow-wheel" not in outcome.text
    assert cn1.check_output(f"readlink {current()}") == active


def test_cleaning_keeps_the_release_working(controller, node):
    assert controller.play("playbooks/clean.yml").require_success().changed
    assert node("cn1").check_output(f"find {PREFIX}/.fxstack/artifacts -type f") == ""
    assert controller.play("playbooks/clean.yml").require_success().changed == 0
    assert "sum: 3.0" in node("cn2", user="alice").check_output(ALLREDUCE.format(current()))


def test_removal_leaves_nothing(controller, node):
    controller.play("playbooks/remove.yml").require_success()
    assert [name for name in ("cn1", "cn2") if node(name).file(PREFIX).exists] == []
