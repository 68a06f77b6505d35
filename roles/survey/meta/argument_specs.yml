---
argument_specs:
  main:
    short_description: >-
      Check the settings, gather every node's facts and plan the release; all other roles depend on it
    options:
      fxstack_hosts:
        type: list
        default: []
        elements: str
        description: >-
          The groups and hosts that the playbooks touch, as Ansible patterns. Set it for the group all. Empty means
          the groups compute and login_nodes, and hosts in no group.
      fxstack_prefix:
        type: str
        default: ""
        description: >-
          Where releases go, shared or node-local. Empty means /opt/fxstack for root and ~/.local/opt/fxstack
          for others.
      fxstack_stack:
        type: str
        default: tf2.20
        description: A shipped stack's name, or the path of your own stack's folder on the controller.
      fxstack_extra_packages:
        type: list
        default: []
        elements: str
        description: >-
          Python packages to add to the stack, as requirements such as pandas or scikit-learn==1.7.2.
      fxstack_extra_locks:
        type: str
        default: ""
        description: >-
          The folder on the controller that keeps their lock. Empty means .fxstack-locks beside the inventory.
      fxstack_provider:
        type: str
        default: wheel
        description: How a stack becomes a release.
        choices:
          - wheel
          - spack
      fxstack_job_user:
        type: str
        default: ""
        description: >-
          The ordinary account that verifies and trains. Empty means the SSH user; for root, the user
          behind sudo, else nobody.
      fxstack_node_name:
        type: str
        default: ""
        description: The name by which other nodes reach this one. Empty means its inventory name.
      fxstack_builder:
        type: bool
        default: false
        description: >-
          Compile on this host. Without any, the first host of each architecture that can write the prefix
          compiles.
      fxstack_build_dir:
        type: str
        default: /var/tmp
        description: A local folder on the build host, in which builds make a private one.
      fxstack_cache_dir:
        type: str
        default: ~/.cache/fxstack
        description: Where the controller keeps downloads and what was compiled.
      fxstack_bundle:
        type: str
        default: ""
        description: A bundle on the controller. With one, everything comes from it and nothing is downloaded.
      fxstack_bundle_signers:
        type: str
        default: ""
        description: A file of SSH public keys on the controller. One of them must have signed the bundle.
      fxstack_allow_partial:
        type: bool
        default: false
        description: Go on without hosts that fail or cannot be reached, leaving them on another release.
      fxstack_whole_prefix:
        type: bool
        default: false
        description: >-
          Let a run that lacks some of the hosts that use a prefix switch, prune or remove it for all of them.
      fxstack_forget_hosts:
        type: list
        default: []
        elements: str
        description: >-
          Hosts that once used the prefix and are gone for good; ranges such as cn[01-04] work.
      fxstack_executor:
        type: str
        default: ssh
        description: >-
          How compute nodes are reached. With slurm or pjm the inventory holds only a login node, which
          submits jobs.
        choices:
          - ssh
          - slurm
          - pjm
      fxstack_scheduler_queue:
        type: str
        default: ""
        description: Slurm's partition or PJM's resource group. Empty means the site's default.
      fxstack_scheduler_account:
        type: str
        default: ""
        description: Slurm's account or PJM's project group. Empty means the site's default.
      fxstack_scheduler_time_limit:
        type: str
        default: "4:00:00"
        description: The most that one job asks for, as H:MM:SS or in seconds. A build goes on in the next job.
      fxstack_scheduler_options:
        type: list
        default: []
        description: More arguments for sbatch or pjsub, one in each item. No shell reads them.
        elements: str
      fxstack_scheduler_max_jobs:
        type: int
        default: 10
        description: How many jobs one task may take before the playbook stops.
