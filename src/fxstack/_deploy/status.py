"""Steps of status.yml."""

from __future__ import annotations

from fxstack import _status
from fxstack._deploy.context import Context
from fxstack._files import Json


def describe(context: Context) -> Json:
    return {"state": context.call("state.describe", files=context.settings["verify"] == "full")}


def compose(context: Context) -> Json:
    states = {host: context.recall("state", host)["state"] for host in context.cluster.live}
    states.update({host: {"error": "see above."} for host in context.cluster.lost})
    planned = {arch: platform["release"] for arch, platform in context.recall("plan")["platforms"].items()}
    return {"text": _status.render(_status.judge(states, planned))}
