"""Each test leaves the nodes worse than it found them, so their order matters."""

import re

DEAD_REPOSITORY = "[retired]\nbaseurl=http://127.0.0.1:9/\nskip_if_unavailable=0"


def findings(outcome):
    return set(re.findall(r"(ERROR|WARNING) \[([\w-]+)\] ([\w, ]+):", outcome.text))


def test_bare_nodes_pass_with_dnfs_cache_and_log_untouched(controller, node):
    node("cn1").check_output("touch /root/before")
    assert not [found for found in findings(controller.converge().require_success()) if found[0] == "ERROR"]
    assert node("cn1").check_output("find /etc /shared /var/cache /var/log/dnf* -newer /root/before") == ""


def test_without_root_it_says_what_to_ask_the_admin_for(controller):
    outcome = controller.converge(ansible_user="alice", fxstack_prefix="/opt/fxstack")
    assert outcome.status != 0
    assert {("ERROR", "compiler", "cn1"), ("ERROR", "prefix-writable", "cn1, cn2")} <= findings(outcome)
    assert re.search(r"Ask the admin for: dnf install [\w.+ -]*gcc-toolset-12-gcc-c\+\+", outcome.text)


def test_one_report_has_every_hosts_findings_and_nothing_changes(controller, node):
    node("cn1").check_output("sed -i s/^ID=.*/ID=centos/ /etc/os-release")
    node("cn2").check_output("mkdir -p /etc/modulefiles && touch /etc/modulefiles/fxstack")
    for name in ("cn1", "cn2"):
        node(name).check_output("echo %s > /etc/yum.repos.d/r.repo", DEAD_REPOSITORY)
    outcome = controller.play(
        "site.yml",
        fxstack_mpi_place_keys=False,
        fxstack_build_dir="/dev/shm",
        fxstack_mpi_root="/shared/fxstack/.fxstack/mpi",
    )
    assert outcome.status != 0
    assert findings(outcome) >= {
        ("ERROR", "repositories", "cn1"),
        ("ERROR", "repositories", "cn2"),
        ("ERROR", "noexec", "cn1"),
        ("ERROR", "ssh", "cn1"),
        ("ERROR", "modulefile", "cn2"),
        ("ERROR", "mpi", "cn1, cn2"),
        ("ERROR", "overlap", "cn1, cn2"),
    }
    assert "CentOS 8 has reached its end of life" in outcome.text
    assert "fxstack_dnf_repositories" in outcome.text
    assert outcome.changed == 0
    assert not node("cn1").file("/shared/fxstack").exists


def test_an_unreachable_node_stops_the_run_unless_allowed(controller, node):
    node("cn1").check_output("rm /etc/yum.repos.d/r.repo")
    controller.stop("cn2")
    stopped = controller.converge()
    assert ("ERROR", "unreachable", "cn2") in findings(stopped)
    allowed = controller.converge(fxstack_allow_partial=True)
    assert ("WARNING", "unreachable", "cn2") in findings(allowed)
    assert "Preflight failed" not in allowed.text
