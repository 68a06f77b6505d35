"""Steps that open the way between nodes, each only when the site opts in."""

from __future__ import annotations

from fxstack._deploy.context import Context
from fxstack._files import Json


def _peers(context: Context) -> dict[str, str]:
    """The other nodes of this host's jobs; none if it takes no part in them."""
    members = context.platform["job_hosts"]
    return {host: name for host, name in members.items() if host != context.host and context.host in members}


def open_firewall(context: Context) -> Json:
    if not (context.facts["firewalld"] and context.facts["root"] and _peers(context)):
        return {}
    return {
        "changed": context.call("firewall.trust", names=list(_peers(context).values()), check=context.check)
    }


def create_key(context: Context) -> Json:
    if context.host != context.platform["launcher"] or not _peers(context):
        return {}
    known = [
        f"{name} {key}"
        for host, name in _peers(context).items()
        for key in context.recall("probe", host)["facts"]["host_keys"]
    ]
    user = context.facts["job_user"]["name"]
    return dict(context.call("job_keys.create", user=user, known_hosts=known, check=context.check))


def authorize_key(context: Context) -> Json:
    if context.platform["launcher"] not in _peers(context):
        return {}
    key = context.recall("job_key", context.platform["launcher"]).get("public_key")
    if not key:  # check mode, or the launcher failed
        return {"changed": context.check}
    user = context.facts["job_user"]["name"]
    return {"changed": context.call("job_keys.authorize", user=user, public_key=key, check=context.check)}
