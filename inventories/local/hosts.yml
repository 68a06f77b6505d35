---
# This machine alone, as the user who runs the playbook: what `make demo` uses.
# It installs under ~/.local/opt/fxstack and needs no root. To have missing OS packages installed too:
#   ansible-playbook site.yml --become --ask-become-pass     (installs under /opt/fxstack)
all:
  hosts:
    localhost:
      ansible_connection: local
