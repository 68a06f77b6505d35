"""The shapes of a node's facts. They cross from the node to the controller as JSON."""

from typing import Dict, List, Optional

from fxstack._core.files import Json
from fxstack._core.os_release import OsRelease
from fxstack._core.typed_dict import TypedDict


class Python(TypedDict):
    version: str
    path: str


class Compiler(TypedDict):
    cc: str
    cxx: str
    version: str
    own_runtime: bool  # its libstdc++ is not the OS's


class Mpi(TypedDict):
    kind: str  # openmpi or fujitsu
    root: str
    version: Optional[str]
    launcher: str
    include_dirs: List[str]
    library_dirs: List[str]
    libraries: List[str]  # empty, as is include_dirs, if only its run-time part is installed


class JobUser(TypedDict):
    name: str
    uid: Optional[int]  # None if there is no such account
    groups: List[int]
    home_fs: str
    is_caller: bool


class Folder(TypedDict):
    """Of a folder that does not exist yet, the facts are those of its nearest parent."""

    path: str
    real: str
    writable: bool
    device: int
    free: int
    closed_to_others: Optional[str]  # the first folder on the way that they cannot enter
    closed_to_job_user: Optional[str]
    foreign_owner: Optional[str]  # a folder on the way that belongs to neither root nor the caller
    fs: str
    noexec: bool


class Installed(TypedDict):
    """What the prefix holds for one architecture."""

    current: Optional[str]
    previous: Optional[str]  # where a rollback goes
    training: Optional[Json]
    releases: List[str]
    damaged: List[str]  # those that users have had, and whose manifest is gone or cut short
    offered: List[str]  # those that await promotion
    pythons: List[str]
    generation: int  # rebuild.yml raises it
    kernels: Dict[str, Json]  # each release's choice
    repairs: int  # how many damaged releases were replaced
    nodes: Optional[Dict[str, Json]]  # as _node/release/nodes.py has them


class SpackSettings(TypedDict):
    site: str
    compiler_dir: str
    compiler_module: str
    variants: str
    root: str
    packages_root: str
    archives: Dict[str, str]  # only their hashes, since a URL may hold a login
    compiles_tensorflow: bool
    needs_clang: bool


class SpackFacts(TypedDict):
    fujitsu: Optional[Json]
    compiler_problem: str
    root: str
    version: Optional[str]
    packages_root: str
    packages_api: Optional[str]
    python_tag: str  # of the Python that runs Spack
    pythons: List[Python]  # those that have headers
    compilers: List[Json]  # each with its Fortran compiler
    make: Optional[Json]
    lacking_tools: List[str]
    clang: Optional[Json]
    compiles_tensorflow: bool
    locks: bool  # other nodes see the prefix's locks


class Fapolicyd(TypedDict):
    file_systems: List[str]  # those that it watches
    rules: Optional[List[str]]  # None if this user may not read them


class Facts(TypedDict):
    hostname: str
    arch: str
    os: OsRelease
    glibc: str
    a64fx: bool
    page_size: int
    cpus: int
    memory_available: int
    root: bool
    home: str
    job_user: JobUser
    paths: Dict[str, Folder]  # prefix, build and temp
    tools: List[str]
    git: Optional[str]
    pythons: List[Python]
    adopted_python: Optional[Python]
    compilers: List[Compiler]
    mpis: List[Mpi]
    firewalld: bool
    selinux_enforcing: bool
    selinux_nfs_homes: bool
    fapolicyd: Optional[Fapolicyd]
    pam_slurm_adopt: bool
    module_system: bool
    infiniband: bool
    memlock: Optional[int]  # None means unlimited
    host_keys: List[str]
    deployed: bool
    install: Installed
    software: str  # changes with the kernel, the packages and the shared libraries
    time: float
    spack: Optional[SpackFacts]  # only for the spack provider


class Peer(TypedDict):
    """Whether MPI can get from this node to another."""

    name: str
    address: str
    blocked: bool
    ssh_error: str


class PackageSources(TypedDict):
    proxy: Json
    repositories: List[str]  # in place of the node's own, unless empty
    gpg_keys: List[str]
    offline: bool


class PackageOrder(TypedDict):
    required: List[str]
    optional: Dict[str, List[str]]  # by purpose; a deployment goes on without a group that cannot be had
    allow_changes: List[str]  # patterns of the protected packages that dnf may change


class PackageChange(TypedDict):
    action: str  # install, upgrade, downgrade, replace or remove
    name: str
    before: str
    after: str  # a version, or the name of what replaces it


class Transaction(TypedDict):
    names: List[str]  # what dnf is asked for
    changes: List[PackageChange]
    left_out: Dict[str, str]  # the reason, for each purpose
    refusal: str  # why the required packages cannot be installed
    needs_changed: List[str]  # the protected packages that stand in their way


class MissingPackages(TypedDict):
    can_install: bool
    missing: List[str]
    purposes: List[str]  # what they are for, such as compiler or mpi
    unavailable: List[str]  # those that no repository has
    dead_repositories: Dict[str, str]
    error: str
    order: PackageOrder
    changes: List[PackageChange]  # with dependencies; empty if dnf was not asked
    left_out: Dict[str, str]
    refusal: str
    needs_changed: List[str]
