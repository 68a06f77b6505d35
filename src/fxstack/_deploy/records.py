"""What tasks register for later tasks: each node's description, and the plan."""

from __future__ import annotations

from typing import TypedDict

from fxstack._core.files import Json
from fxstack._node.facts.records import Compiler, Facts, Mpi, SpackSettings


class Scheduler(TypedDict):
    executor: str  # slurm or pjm
    queue: str
    account: str
    time_limit: str
    options: list[str]
    max_jobs: int


class BundleInfo(TypedDict):
    name: str  # STACK-ARCH, as a mirror calls it
    id: str
    files: list[str]  # its own, and then those that it is a delta of
    rpm_keys: list[str]
    path: str  # as fxstack_bundle names it
    signers: str


class Mirror(TypedDict):
    kind: str  # folder or nginx
    folder: str
    port: int
    url: str


class Node(TypedDict):
    """A host's facts, and those of its settings that decide which release it gets and how it is reached."""

    host: str  # in the inventory
    name: str  # on the cluster's network
    facts: Facts  # with a scheduler, a compute node's
    clock_skew: float
    verified: list[str]  # the releases that it has passed with its present software
    users: (
        str | None
    )  # the hosts on record as using its prefix, with commas; None if an old prefix has no record
    stack: str  # its folder on the controller
    provider: str
    wants_to_build: bool
    python: str
    compiler: str
    mpi: str
    mpi_root: str
    kernels: str
    spack: SpackSettings | None
    cache_dir: str
    bundle: BundleInfo | None
    mirror: Mirror | None  # on the host that serves one
    scheduler: Scheduler | None
    job_key: str  # names what a scheduler's job was asked for the facts, so that a run asks once
    has_package: dict[str, bool]  # what that job found


class Platform(TypedDict):
    """The plan for the hosts of one architecture."""

    hosts: list[str]
    builder: str
    launcher: str  # starts the training job; empty if none of these hosts trains
    trainers: dict[str, str]  # each host's name on the network
    job_hosts: dict[str, str]  # the same, with the other compute nodes
    conflicts: list[str]  # why the settings cannot work
    unready: list[str]  # what the toolchain lacks, which OS packages may supply
    release: str | None  # None until the toolchain is complete
    pending: bool  # some host lacks the release
    damaged: bool  # on some host, the release has lost its manifest
    first_to_switch: str  # the first host on which another release is active
    read_only: list[str]  # the hosts that cannot write the prefix
    switch_refused: str  # why the planned release may not be activated: hosts outside this run would get it
    generation: int
    repairs: int
    python: Json  # as a manifest has it; empty for Spack
    python_pending: bool  # some host lacks the Python that is compiled
    compiler: Compiler | None
    mpi: Mpi | None
    patches: dict[str, str]
    horovod_key: str
    kernels_key: str  # empty if the library is not wanted
    kernels_timer: str  # the host that may time the kernels
    kernels_timing: Json | None  # any host's earlier timing of this release
    spack_site: Json


class Plan(TypedDict):
    run: str  # names this run
    platforms: dict[str, Platform]
    hosts: list[str]  # of this run, also those that were lost
    inventory: list[str]  # those that a run with no --limit would have
    whole_prefix: bool  # this run may change a prefix for hosts outside it
    forget_hosts: list[str]
    trainers: list[str]  # also those that are not in this run
    bundles: list[BundleInfo]
    mirror_url: str  # empty if no host of this run serves one
