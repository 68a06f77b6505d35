"""The training proof's verdict on the transport."""

import pytest

from fxstack._core.errors import FxstackError
from fxstack._deploy.actions import training
from tests.support.nodes import facts
from tests.support.plays import Play

ON_INFINIBAND = {"kind": "tcp", "interfaces": ["eth0"], "infiniband": {"up": ["cn1", "cn2"]}}


@pytest.fixture
def train(prefix, monkeypatch):
    def run(backend="mpi", transport=ON_INFINIBAND, named=None, allow_tcp=False):
        monkeypatch.setattr(training, "_run", lambda *_: {"backend": backend, "transport": transport})
        context = Play({"cn1": facts(paths__prefix__path=str(prefix.root))}).on("cn1")
        job = {"nodes": 2, "ranks_per_node": 0, "steps": 1, "min_accuracy": 0, "timeout": 1, "lost_hosts": []}
        return training.train(
            context, candidate=True, named=named, allow_tcp=allow_tcp, submit={"executor": "ssh"}, **job
        )

    return run


def test_tcp_between_nodes_with_infiniband_stops_the_activation(train):
    with pytest.raises(FxstackError, match=r"over TCP on eth0.*was not activated.*fxstack_train_allow_tcp"):
        train()


@pytest.mark.parametrize(
    "case",
    [
        {"allow_tcp": True},
        {"backend": "gloo"},
        {"named": "earlier"},
        {"transport": {**ON_INFINIBAND, "kind": "infiniband"}},
        {"transport": {**ON_INFINIBAND, "infiniband": {"absent": ["cn1", "cn2"]}}},
    ],
    ids=["allowed", "gloo", "rollback", "infiniband", "ethernet"],
)
def test_otherwise_it_passes(train, case):
    assert train(**case)["fresh"]
