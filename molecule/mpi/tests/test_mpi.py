PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int one = 1, ranks;
    MPI_Init(0, 0);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\n", ranks);
    return MPI_Finalize();
}
"""


def test_the_jobs_user_runs_an_allreduce_through_the_firewalls(node):
    alice = node("cn1", user="alice")
    alice.check_output("printf %%s %s | /usr/lib64/openmpi/bin/mpicc -xc - -o /shared/sum", PROGRAM)
    launch = "timeout 120 /usr/lib64/openmpi/bin/mpirun --mca plm_rsh_args '-i ~/.ssh/fxstack_ed25519'"
    assert alice.check_output(launch + " --host cn1,cn2 /shared/sum").split() == ["2", "2"]


def test_only_the_peer_is_trusted_also_after_a_reboot(node):
    address = node("cn1").check_output("getent ahostsv4 cn2").split()[0]
    assert node("cn1").check_output("firewall-cmd --permanent --zone=trusted --list-sources") == address


def test_the_key_is_private_and_the_users_own_lines_are_kept(node):
    key = node("cn1").file("/home/alice/.ssh/fxstack_ed25519")
    assert (key.user, key.mode) == ("alice", 0o600)
    assert "# kept" in node("cn2").file("/home/alice/.ssh/authorized_keys").content_string.splitlines()
    assert node("cn1", user="bob").run("ssh -o BatchMode=yes cn2 true || exit 1").failed


def test_nothing_is_opened_unasked_and_preflight_sees_the_firewall(controller, node):
    node("cn2").check_output(
        "firewall-cmd --zone=trusted --remove-source=$(firewall-cmd --zone=trusted --list-sources)"
    )
    assert controller.converge(fxstack_mpi_open_firewall=False).require_success().changed == 0
    outcome = controller.play("playbooks/preflight.yml", fxstack_mpi_open_firewall=False)
    assert outcome.status != 0
    assert "ERROR [firewall] cn1: A firewall keeps this node from the high TCP ports of cn2" in outcome.text
    assert "[ssh]" not in outcome.text


def test_removal_closes_what_was_opened_and_keeps_the_sites_own(controller, node):
    sources = "for scope in '' --permanent; do firewall-cmd $scope --zone=trusted --list-sources; done"
    node("cn1").check_output(
        "for s in '' --permanent; do firewall-cmd $s --zone=trusted --add-source=192.0.2.1; done"
    )
    node("cn2").check_output("systemctl stop firewalld")
    controller.play("playbooks/remove.yml").require_success()
    node("cn2").check_output("systemctl start firewalld")
    assert [node(name).check_output(sources).split() for name in ("cn1", "cn2")] == [["192.0.2.1"] * 2, []]
    assert node("cn1").check_output("ls ~alice/.ssh").split() == ["authorized_keys", "known_hosts"]
    assert node("cn2").file("/home/alice/.ssh/authorized_keys").content_string == "# kept\n"
    assert not node("cn1").file("/var/lib/fxstack").exists
