"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: node_facts
short_description: Gather a node's facts
description:
  - Reads the node's OS, hardware, toolchain and prefix, and changes nothing there. With a scheduler,
    a job reads a compute node's.
  - It first checks every variable of the play that starts with C(fxstack_), and refuses C(serial)
    and the free strategy.
  - The result, which also holds the settings that decide the release, is the C(node) option of
    the other actions.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: partial
    details: With a scheduler, the job is submitted in check mode too.
  diff_mode:
    description: Shows what changes.
    support: none
extends_documentation_fragment:
  - fxstack.hpc.common.proxy
options:
  prefix:
    description: Where releases go, shared or node-local. Empty means /opt/fxstack for root and
      ~/.local/opt/fxstack for others.
    type: str
    default: ''
  stack:
    description: A shipped stack's name, or the path of your own stack's folder on the controller.
    type: str
    default: tf2.20
  extra_packages:
    description: >-
      The site's own packages. If their lock is not current, the controller resolves them and writes
      it.
    type: dict
    default: {}
    suboptions:
      packages:
        description: >-
          Python packages to add to the stack, as requirements such as pandas or scikit-learn==1.7.2.
        type: list
        elements: str
        default: []
      locks:
        description: >-
          The folder on the controller that keeps their lock. Empty means .fxstack-locks beside the
          inventory.
        type: str
        default: ''
      inventory_dir:
        description: >-
          The inventory's folder.
        type: str
        default: ''
      index_url:
        description: >-
          The Python package index. Empty means the one that pip uses on the controller.
        type: str
        default: ''
  provider:
    description: How a stack becomes a release.
    type: str
    default: wheel
    choices: [wheel, spack]
  job_user:
    description: The ordinary account that verifies and trains. Empty means the SSH user; for
      root, the user behind sudo, else nobody.
    type: str
    default: ''
  node_name:
    description: The name by which other nodes reach this one. Empty means its inventory name.
    type: str
    default: ''
  builder:
    description: Compile on this host. Without any, the first host of each architecture that can
      write the prefix compiles.
    type: bool
    default: false
  build_dir:
    description: A local folder on the build host, in which builds make a private one.
    type: str
    default: /var/tmp
  cache_dir:
    description: Where the controller keeps downloads and what was compiled.
    type: str
    default: ~/.cache/fxstack
  bundle:
    description: A bundle on the controller. With one, everything comes from it and nothing is
      downloaded.
    type: str
    default: ''
  bundle_signers:
    description: A file of SSH public keys on the controller. One of them must have signed the
      bundle.
    type: str
    default: ''
  python:
    description: A Python of the stack's version to adopt, at the same path on all nodes of an
      architecture.
    type: str
    default: ''
  compiler:
    description: A site's g++ on the build host. Empty means the default one or a gcc-toolset,
      whichever is new enough.
    type: str
    default: ''
  mpi:
    description: Which MPI Horovod is built with. auto falls back to Gloo alone; none asks for
      that.
    type: str
    default: auto
    choices: [auto, openmpi, fujitsu, none]
  mpi_root:
    description: The MPI's folder, with bin/mpirun. For Fujitsu MPI it is the compiler's folder,
      the vendor's TCSDS_PATH.
    type: str
    default: ''
  kernels:
    description: The CPU kernels that TensorFlow runs. `auto` builds fxstack's library for aarch64,
      and on A64FX times three backends and takes the fastest; `fastest` does both on any node.
      `stock`, `onednn` and `fxstack` force a backend. `none` builds and chooses nothing.
    type: str
    default: auto
    choices: [auto, fastest, stock, onednn, fxstack, none]
  spack:
    description: The settings of the spack provider.
    type: dict
    default: {}
    suboptions:
      site:
        description: The kind of machine. All but gcc build for A64FX and need the Fujitsu compiler's
          folder.
        type: str
        default: gcc
        choices: [gcc, fx700, fx1000, fugaku]
      compiler_dir:
        description: The folder with bin/fcc, SSL2 and Fujitsu MPI; the vendor's TCSDS_PATH.
        type: str
        default: ''
      compiler_module:
        description: A module that Spack loads to use fcc, such as lang/tcsds-1.2.42.
        type: str
        default: ''
      variants:
        description: Variants of the fxstack recipe. ~wheel compiles TensorFlow, which tf2.20
          takes as a wheel.
        type: str
        default: ''
      root:
        description: A Spack of 1.1 or later on the nodes to use. Empty installs the pinned one
          into the prefix.
        type: str
        default: ''
      packages_root:
        description: A clone of spack-packages, v2025.11 or later, on the nodes to use. Empty
          installs the pinned one.
        type: str
        default: ''
      archives:
        description: 'Where the controller gets Spack if not from its publisher: under spack or
          packages, the url and sha256 of a tar file.'
        type: dict
        default: {}
  mirror:
    description: The mirror that this host serves.
    type: dict
    default: {}
    suboptions:
      kind:
        description: Set on one host. folder unpacks the bundle there, for a shared file system;
          nginx also serves it, and opens its port in firewalld.
        type: str
        default: none
        choices: [none, folder, nginx]
      dir:
        description: Where it is unpacked. Empty means PREFIX/mirror, or /srv/fxstack/www for
          nginx.
        type: str
        default: ''
      port:
        description: nginx's port.
        type: int
        default: 8008
  scheduler:
    description: How compute nodes are reached.
    type: dict
    default: {}
    suboptions:
      executor:
        description: How compute nodes are reached. With slurm or pjm the inventory holds only
          a login node, which submits jobs.
        type: str
        default: ssh
        choices: [ssh, slurm, pjm]
      queue:
        description: Slurm's partition or PJM's resource group. Empty means the site's default.
        type: str
        default: ''
      account:
        description: Slurm's account or PJM's project group. Empty means the site's default.
        type: str
        default: ''
      time_limit:
        description: The most that one job asks for, as H:MM:SS or in seconds. A build goes on
          in the next job.
        type: str
        default: '4:00:00'
      options:
        description: More arguments for sbatch or pjsub, one in each item. No shell reads them.
        type: list
        default: []
        elements: str
      max_jobs:
        description: How many jobs one task may take before the playbook stops.
        type: int
        default: 10
  play_hosts:
    description: All hosts of the play. With a scheduler there must be one.
    type: list
    elements: str
    default: []
  previous:
    description: This action's earlier result in this run. With it, a scheduler's job is not repeated.
    type: dict
  reuse:
    description: Return O(previous), since nothing has changed on the node.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Check the settings and gather the node's facts
  fxstack.hpc.node_facts:
    prefix: /opt/fxstack
    job_user: trainer
  register: __fxstack_node
"""

RETURN = """
facts:
  description: The node's facts, such as C(arch), C(os), C(paths) and C(install).
  type: dict
  returned: success
name:
  description: The host's name on the cluster's network.
  type: str
  returned: success
provider:
  description: The provider.
  type: str
  returned: success
bundle:
  description: The verified bundle, or null.
  type: dict
  returned: success
mirror:
  description: The C(kind), C(folder), C(port) and C(url) of the mirror that this host serves,
    or null.
  type: dict
  returned: success
"""
