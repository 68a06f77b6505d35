"""The spack provider from a login node."""

import json
import re

PREFIX = "/shared/fxstack"


def test_two_nodes_trained_on_what_jobs_built(node):
    login = node("login")
    result = json.loads(login.check_output(f"cat {PREFIX}/.fxstack/history-*.json"))["training"]["result"]
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "mpi")
    assert json.loads(login.check_output(f"cat {PREFIX}/*/current/manifest.json"))["provider"] == "spack"
    jobs = re.findall(r" Name=fxstack-([a-z]+)-", login.check_output("cat /var/log/slurm-jobs"))
    assert jobs.count("spack") == 4  # concretize, build, sign, install
    assert login.check_output(f"find {PREFIX} ! -user alice") == ""


def test_the_sites_spack_was_used_as_it_is(node):
    assert "/shared/spack/bin/spack" in node("login").check_output(f"cat {PREFIX}/.fxstack/logs/spack-push-*")
    assert node("login").check_output("find /shared/spack /shared/packages ! -user root") == ""


def test_pruning_uninstalls_only_what_no_release_needs(controller, node):
    """On the login node, with a build that has the same packages but for the last."""
    alice, spack = node("login", user="alice"), f"{PREFIX}/$(uname -m)/spack"
    first = alice.check_output(f"basename $(readlink {PREFIX}/*/current)")
    controller.converge(
        "--limit=login",
        fxstack_stack=controller.stack("tf2.20", ("NO_GCE_CHECK", "ONE_MORE")),
        fxstack_train=False,
    ).require_success()
    roots = f"find {spack}/store -type d -name 'fxstack-0*' -prune | wc -l"
    assert alice.check_output(roots) == "2"
    controller.play("playbooks/rollback.yml", "--limit=login", fxstack_train=False).require_success()
    controller.play("playbooks/prune.yml", "--limit=login", fxstack_prune_min_age_days=0).require_success()
    assert (alice.check_output(roots), alice.check_output(f"ls {spack}/builds")) == ("1", first)
    job = f"{PREFIX}/*/current/bin/fxstack doctor"
    alice.check_output("cd /shared && sbatch --wait -p a64fx --export=NONE -o doctor --wrap %s", job)
