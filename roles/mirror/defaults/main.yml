---
fxstack_mirror: none
fxstack_mirror_dir: ""
fxstack_mirror_port: 8008
fxstack_mirror_url: ""
fxstack_mirror_nginx_template: nginx.conf.j2
fxstack_mirror_unit_template: fxstack-mirror.service.j2
fxstack_mirror_repository_template: fxstack-mirror.repo.j2
