#!/bin/sh
# Makes an EL8 root, real or stand-in, into a lab node.
set -eu

uid=2001
for user in alice bob; do
    # "*" is no password, but unlike "!" does not lock the account.
    useradd --create-home --user-group --uid "$uid" --shell /bin/bash --password '*' "$user"
    chmod 700 "/home/$user"
    uid=$((uid + 1))
done
mkdir -p /shared

# sshd takes a keyword's first value. The lab's key is kept out of the homes, which stay bare.
sed -i -e '1i AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/lab_authorized_keys' \
    -e '1i PermitRootLogin prohibit-password' \
    -e '1i PasswordAuthentication no' \
    -e '1i GSSAPIAuthentication no' \
    -e '1i UseDNS no' \
    -e '/^AuthorizedKeysFile/d' /etc/ssh/sshd_config
# A container may not set its login uid.
sed -i '/pam_loginuid/s/required/optional/' /etc/pam.d/sshd

# Each node makes its own at boot.
rm -f /etc/ssh/ssh_host_*
: > /etc/machine-id

systemctl enable sshd.service
systemctl set-default multi-user.target
# No console, and no background dnf to hold the lock during a test.
systemctl mask getty.target console-getty.service systemd-logind.service dnf-makecache.timer
