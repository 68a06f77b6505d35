import pytest


def test_probing_a_node_with_only_python_36_changes_nothing(host):
    assert not host.exists("python3")
    assert (
        host.check_output("find /etc /opt /root /shared /tmp /var/tmp -mindepth 1 -newer /root/before") == ""
    )


def test_the_facts_are_the_nodes_own(controller, host):
    text = controller.converge("-v").require_success().text
    assert "hostname: cn1" in text
    assert f"page_size: {host.check_output('getconf PAGESIZE')}" in text
    assert "builder: cn1" in text


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"fxstack_prefx": "/opt/x"}, "fxstack_prefx is not a variable. Did you mean fxstack_prefix?"),
        ({"fxstack_stack": "tf220"}, "Did you mean tf2.20?"),
        ({"fxstack_train_hosts": ["cn11"]}, "the inventory has no cn11. Did you mean cn1?"),
    ],
)
def test_a_wrong_name_is_refused_with_the_nearest(controller, variables, message):
    outcome = controller.converge(**variables)
    assert outcome.status != 0
    assert message in outcome.text


def test_a_malformed_stack_stops_the_deployment_before_any_change(controller):
    outcome = controller.play(
        "site.yml", fxstack_stack=controller.stack("bad", ("gcc_minimum", "gcc_minimun"))
    )
    assert outcome.status != 0
    assert "Did you mean gcc_minimum?" in outcome.text
    assert outcome.changed == 0
