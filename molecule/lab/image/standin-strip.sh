#!/bin/sh
# Takes away what a bare EL8 node lacks, once the repository is built.
set -eu

# dnf and firewalld keep Debian's Python, out of sight. Ansible's dnf module finds it as /usr/bin/python.
private=/usr/libexec/dnf-python
mkdir -p "$private/bin" "$private/lib"
mv /usr/bin/python3.11 "$private/bin/python"
mv /usr/lib/python3.11 /usr/lib/python3 "$private/lib/"
rm -f /usr/bin/python3* /usr/bin/py3* /usr/bin/pydoc3* /usr/bin/pygettext3* /usr/bin/pdb3*
ln -s "$private/bin/python" /usr/bin/python
sed -i '1s|.*|#!/usr/bin/python|' /usr/bin/dnf-3

find /etc/systemd /usr/lib/systemd/system \( -name 'apt-*' -o -name 'dpkg-*' \) -delete
rm -rf /usr/bin/apt* /usr/bin/dpkg* /etc/apt /var/lib/apt /var/lib/dpkg /var/cache/apt
rm -f /usr/bin/tar /usr/bin/xz* /usr/bin/unxz /usr/bin/patchelf /usr/bin/*repo_c

dnf --quiet makecache
