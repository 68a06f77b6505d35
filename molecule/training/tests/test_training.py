import json


def recorded(node):
    return json.loads(node("cn1").check_output("cat /shared/fxstack/.fxstack/history-*.json"))["training"]


def test_two_ranks_trained_on_the_named_node_alone(node):
    result = recorded(node)["result"]
    assert (result["hosts"], result["steps"]) == (["cn2", "cn2"], 100)
    assert result["test_accuracy"] >= 0.7


def test_it_ran_as_the_jobs_user(node):
    assert node("cn2").file("/home/alice/.keras").user == "alice"  # importing Keras makes it
    assert not node("cn2").file("/root/.keras").exists


def test_other_nodes_mean_training_again_and_a_poor_result_fails(controller, node):
    outcome = controller.converge(fxstack_train_hosts=["cn1"], fxstack_train_steps=1)
    assert outcome.status != 0
    assert "below 0.7" in outcome.text
    assert recorded(node) is None  # so the next run trains again
    status = node("cn1").run("/shared/fxstack/*/current/bin/fxstack status").stdout
    assert "trained, active" in status and "It failed its last training proof" in status


def test_ranks_that_do_not_find_each_other_are_noticed(node):
    done = node("cn1", user="alice").run(
        "FXSTACK_WORLD_SIZE=2 /shared/fxstack/*/current/bin/fxstack sample allreduce"
    )
    assert done.rc == 1
    assert "2 ranks were asked for, but this one sees 1" in done.stderr
