"""An SSH key with which the job's user gets from the launching node to the others."""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._deploy.records import Node
from fxstack._node.system import job_keys


def create(context: Context, nodes: list[Node]) -> Json:
    peers, first = context.peers, context.plan["trainers"][0]
    if first not in context.plan["hosts"] and not context.runs_jobs:
        context.say(f"The key between {first} and these hosts is placed only by a run that has {first} too")
    if not peers:
        return {}
    known = [
        f"{node['name']} {key}"
        for node in nodes
        if node["host"] in peers
        for key in node["facts"]["host_keys"]
    ]
    public_key, changes = context.remote.call(
        job_keys.create, user=context.job_user, known_hosts=known, check=context.check
    )
    return {**changed(changes), "public_key": public_key}


def authorize(context: Context, public_key: str) -> Json:
    if context.platform["launcher"] not in context.peers:
        return {}
    if not public_key:  # check mode made none, or the launcher failed
        return {"changed": context.check}
    return changed(
        context.remote.call(
            job_keys.authorize, user=context.job_user, public_key=public_key, check=context.check
        )
    )
