"""Gathering a node's facts, over SSH or by a scheduler's job."""

from __future__ import annotations

import os
import time
from pathlib import Path

from fxstack._bundle import verified
from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, fingerprint
from fxstack._core.proxy import Proxy
from fxstack._core.remote import Remote
from fxstack._deploy import bundle_fit, wanted_packages
from fxstack._deploy.context import Task
from fxstack._deploy.executor import Executor
from fxstack._deploy.records import BundleInfo, Mirror, Node, Scheduler
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._node.facts import node_facts
from fxstack._node.facts.records import Facts, SpackSettings
from fxstack._node.release import releases
from fxstack._scheduler import hostlist
from fxstack._stacks import extras, locks, stacks
from fxstack._stacks.spack import inputs

_WEB_FOLDER = "/srv/fxstack/www"  # SELinux's policy lets web servers read /srv/*/www


def gather(
    task: Task,
    *,
    prefix: str,
    stack: str,
    extra_packages: Json,
    proxy: Json,
    provider: str,
    job_user: str,
    node_name: str,
    builder: bool,
    build_dir: str,
    cache_dir: str,
    bundle: str,
    bundle_signers: str,
    python: str,
    compiler: str,
    mpi: str,
    mpi_root: str,
    kernels: str,
    spack: Json,
    mirror: Json,
    scheduler: Scheduler,
    play_hosts: list[str],
    previous: Node | None,
    reuse: bool,
) -> Node:
    if reuse and previous:
        return previous
    cache, path = Store(Path(cache_dir).expanduser().resolve()), Path(bundle).expanduser().absolute()
    record = verified.verify_once(path, bundle_signers, cache) if bundle else {}
    chosen = _stack(stack, record)
    name = node_name or task.host
    if hostlist.parse(name) != [name]:
        raise BadInputError(f"{name!r} is not one host name. Set fxstack_node_name.")
    for_spack = _spack_settings(spack, chosen) if provider == "spack" else None
    asked = {
        "build_dir": build_dir,
        "job_user": job_user,
        "python": python,
        "compiler": compiler,
        "mpi_root": mpi_root,
        "spack": for_spack,
    }
    uses_jobs = scheduler["executor"] != "ssh"
    job_key = fingerprint([asked, prefix, scheduler, str(chosen.folder)]) if uses_jobs else ""
    if uses_jobs:
        _require_one_login_node(scheduler, play_hosts)
        earlier = previous if previous and previous["job_key"] == job_key else None
        facts, skew, has_package = _by_job(task, prefix, scheduler, asked, chosen, earlier)
    else:
        before = time.time()
        facts = Remote(task.connection.run, prefix).send(node_facts.facts, asked)
        skew, has_package = _clock_skew(facts, before), {}
    if mirror["kind"] == "none":  # a host that only serves the bundle may be of any kind
        bundle_fit.require_architecture(record, task.host, facts["arch"])
    chosen = _with_extras(
        task, chosen, {**extra_packages, "proxy": proxy}, facts["arch"], provider, cache, record
    )
    verified_here, users = _take_nodes(task.host, facts, uses_jobs)
    return Node(
        host=task.host,
        name=name,
        facts=facts,
        clock_skew=skew,
        verified=verified_here,
        users=users,
        stack=str(chosen.folder),
        provider=provider,
        wants_to_build=builder,
        python=python,
        compiler=compiler,
        mpi=mpi,
        mpi_root=mpi_root,
        kernels=kernels,
        spack=for_spack,
        cache_dir=str(cache.root),
        bundle=_bundle_info(record, path, bundle_signers) if record else None,
        mirror=None if mirror["kind"] == "none" else _mirror(mirror, facts, name, uses_jobs),
        scheduler=scheduler if uses_jobs else None,
        job_key=job_key,
        has_package=has_package,
    )


def _stack(name: str, bundle: Json) -> stacks.Stack:
    """With a bundle, a stack's name means the bundle's copy of it."""
    stack = stacks.find(bundle["stack_folder"] if bundle and "/" not in name else name)
    if bundle and (stack.name if "/" in name else name) != bundle["stack"]:
        raise BadInputError(
            f"{bundle['file']} holds the stack {bundle['stack']}, but fxstack_stack is {name}. "
            f"Set it to {bundle['stack']}, or use another bundle."
        )
    for arch in stack.platforms:  # a stale lock is refused now, before any change
        locks.read(stack, arch)
    return stack


def _with_extras(
    task: Task, stack: stacks.Stack, given: Json, arch: str, provider: str, cache: Store, bundle: Json
) -> stacks.Stack:
    wanted = extras.requirements(given["packages"])
    if bundle and wanted and wanted != stack.extra_packages:
        raise BadInputError(
            f"fxstack_extra_packages has {', '.join(wanted)}, but the bundle's stack has "
            f"{', '.join(stack.extra_packages) or 'none'}. Make the bundle again with these, or unset it."
        )
    if bundle or not wanted or arch not in stack.platforms_for(provider):
        return stack
    index = Index(Downloader(Proxy.from_setting(given["proxy"])), given["index_url"])
    site = extras.Site(
        extras.folder(given["locks"], given["inventory_dir"]), cache, index, task.say, task.check
    )
    return extras.extended(stack, wanted, arch, provider, site)


def _take_nodes(host: str, facts: Facts, uses_jobs: bool) -> tuple[list[str], str | None]:
    """`verified` and `users` of a Node. The record leaves the facts, since every task carries those."""
    install = facts["install"]
    nodes, install["nodes"] = install["nodes"], None
    if nodes is None:
        return [], None if install["current"] and not uses_jobs else ""
    own = nodes.get(host, {})
    passed = own["passed"] if own.get("software") == facts["software"] else []
    return passed, ",".join(name for name, node in nodes.items() if node["hostname"])


def _spack_settings(given: Json, stack: stacks.Stack) -> SpackSettings:
    return SpackSettings(
        site=given["site"],
        compiler_dir=given["compiler_dir"],
        compiler_module=given["compiler_module"],
        variants=given["variants"],
        root=given["root"],
        packages_root=given["packages_root"],
        archives={name: archive["sha256"] for name, archive in given["archives"].items()},
        compiles_tensorflow=inputs.compiles_tensorflow(stack, given["variants"]),
        needs_clang=inputs.needs_clang(stack, given["variants"]),
    )


def _clock_skew(facts: Facts, before: float) -> float:
    return facts["time"] - min(max(facts["time"], before), time.time())


def _require_one_login_node(scheduler: Scheduler, hosts: list[str]) -> None:
    if len(hosts) > 1:
        raise BadInputError(
            f"With fxstack_executor: {scheduler['executor']} the inventory holds one login node, but this "
            f"has {hostlist.abbreviate(hosts)}. Take the others out, or use --limit."
        )


def _by_job(
    task: Task, prefix: str, scheduler: Scheduler, asked: Json, stack: stacks.Stack, earlier: Node | None
) -> tuple[Facts, float, dict[str, bool]]:
    """One job serves all the plays of a run. What the prefix holds is read afresh, on the login node."""
    if earlier:
        facts, skew, has_package = earlier["facts"], earlier["clock_skew"], earlier["has_package"]
    else:
        before, executor = time.time(), Executor(task.connection.run, prefix, "", scheduler, task.say)
        facts, has_package = executor.call(
            node_facts.facts_and_packages, arguments=asked, candidates=wanted_packages.candidates(stack)
        )
        skew = _clock_skew(facts, before)
    facts["deployed"], facts["install"] = Remote(task.connection.run, prefix, facts["arch"]).call(
        releases.holdings
    )
    return facts, skew, has_package


def _bundle_info(record: Json, path: Path, signers: str) -> BundleInfo:
    return BundleInfo(
        name=f"{record['stack']}-{record['arch']}",
        id=record["id"],
        files=[record["file"], *record["bases"]],
        rpm_keys=record["rpm_keys"],
        path=str(path),
        signers=signers,
    )


def _mirror(given: Json, facts: Facts, node_name: str, uses_jobs: bool) -> Mirror:
    by_nginx = given["kind"] == "nginx"
    if by_nginx and (not facts["root"] or uses_jobs):
        raise BadInputError("fxstack_mirror: nginx needs root. Use folder, on a shared file system.")
    folder = given["dir"] or (_WEB_FOLDER if by_nginx else facts["paths"]["prefix"]["path"] + "/mirror")
    folder = os.path.normpath(facts["home"] + folder[1:] if folder.startswith("~/") else folder)
    url = f"http://{node_name}:{given['port']}" if by_nginx else Path(folder).as_uri()
    return Mirror(kind=given["kind"], folder=folder, port=given["port"], url=url)
