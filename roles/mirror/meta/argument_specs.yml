---
argument_specs:
  main:
    short_description: Serve the bundle to pip, dnf and Spack, and point the nodes at it
    options:
      fxstack_mirror:
        type: str
        default: none
        description: >-
          Set on one host. folder unpacks the bundle there, for a shared file system; nginx also serves it,
          and opens its port in firewalld.
        choices:
          - none
          - folder
          - nginx
      fxstack_mirror_dir:
        type: str
        default: ""
        description: Where it is unpacked. Empty means PREFIX/mirror, or /srv/fxstack/www for nginx.
      fxstack_mirror_port:
        type: int
        default: 8008
        description: nginx's port.
      fxstack_mirror_url:
        type: str
        default: ""
        description: A mirror whose host is not in this run, such as http://login:8008.
      fxstack_mirror_nginx_template:
        type: str
        default: nginx.conf.j2
        description: A template of your own for nginx's configuration. It gets folder, port, clients and public_datasets.
      fxstack_mirror_unit_template:
        type: str
        default: fxstack-mirror.service.j2
        description: A template of your own for the systemd unit. It gets nginx, the program's path.
      fxstack_mirror_repository_template:
        type: str
        default: fxstack-mirror.repo.j2
        description: A template of your own for dnf's repository file. It gets url and gpg_keys.
