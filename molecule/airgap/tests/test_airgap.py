"""From the bundle alone to training on two nodes."""

import json


def test_no_node_has_a_route_out_or_a_repository(host):
    routes = [line.split()[1] for line in host.file("/proc/net/route").content_string.splitlines()[1:]]
    assert routes
    assert "00000000" not in routes
    assert not host.file("/srv/repo").exists


def test_one_rank_on_each_node_trained(node):
    history = json.loads(node("cn1").check_output("cat /shared/fxstack/.fxstack/history-*.json"))
    result = history["training"]["result"]
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "mpi")
    assert result["test_accuracy"] >= 0.85


def test_the_second_node_took_its_packages_from_the_first(node):
    assert "http://cn1:8008/tf2.20-x86_64/rpms" in node("cn2").check_output("cat /var/log/dnf*.log")


def test_the_bundles_own_fxstack_verifies_it(node):
    report = json.loads(
        node("login").check_output("fxstack-*/.venv/bin/fxstack bundle verify --json bundle.tar")
    )
    assert (report["ok"], report["parts"]) == (True, ["rpms", "python", "data", "controller"])


def test_a_bundle_that_was_cut_short_is_refused_before_any_change(node):
    login = node("login")
    login.check_output("head -c 50000000 bundle.tar > short.tar && touch /shared/before")
    refused = login.run("sh short.tar -i hosts.yml")
    assert refused.rc == 1
    assert "/root/short.tar is cut short" in refused.stderr
    assert login.check_output("find /shared/fxstack -newer /shared/before") == ""
