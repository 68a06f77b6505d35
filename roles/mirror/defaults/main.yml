---
fxstack_mirror: none
fxstack_mirror_dir: ""
fxstack_mirror_port: 8008
fxstack_mirror_url: ""
