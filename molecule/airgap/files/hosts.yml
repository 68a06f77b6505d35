---
all:
  vars:
    ansible_user: root
    ansible_ssh_private_key_file: /root/id_ed25519
    ansible_ssh_common_args: -o StrictHostKeyChecking=accept-new
    fxstack_bundle_signers: /root/id_ed25519.pub
    fxstack_job_user: alice
    fxstack_mpi_place_keys: true
    fxstack_prefix: /shared/fxstack
  children:
    compute:
      hosts:
        cn1:
          fxstack_mirror: nginx
        cn2:
