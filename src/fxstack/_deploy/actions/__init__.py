"""One module for each action of the collection. plugins/modules documents their arguments and results.

A function here takes a Task, or a Context if it needs the node's facts. The action's options follow by name.
"""

from fxstack._deploy.actions import (
    acceptance,
    build,
    bundle,
    dataset,
    firewall,
    hold,
    job_key,
    kernels,
    mirror,
    modulefile,
    node_facts,
    packages,
    prefix,
    preflight,
    proxy,
    python,
    release,
    release_plan,
    removal,
    status,
    training,
)

__all__ = [
    "acceptance",
    "build",
    "bundle",
    "dataset",
    "firewall",
    "hold",
    "job_key",
    "kernels",
    "mirror",
    "modulefile",
    "node_facts",
    "packages",
    "prefix",
    "preflight",
    "proxy",
    "python",
    "release",
    "release_plan",
    "removal",
    "status",
    "training",
]
