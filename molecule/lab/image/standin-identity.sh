#!/bin/sh
# Gives a Debian root the identity, paths and settings of EL8.
set -eu

rm -f /etc/debian_version /etc/os-release /etc/motd /etc/update-motd.d/*
cat > /usr/lib/os-release <<'END'
NAME="Rocky Linux"
VERSION="8.10 (Green Obsidian)"
ID="rocky"
ID_LIKE="rhel centos fedora"
VERSION_ID="8.10"
PLATFORM_ID="platform:el8"
PRETTY_NAME="Rocky Linux 8.10 (fxstack lab stand-in)"
END
ln -s ../usr/lib/os-release /etc/os-release
echo 'Rocky Linux release 8.10 (Green Obsidian)' > /etc/redhat-release
ln -s redhat-release /etc/system-release

mkdir -p /etc/rpm /etc/dnf/vars /etc/yum.repos.d /etc/pki/rpm-gpg /etc/pki/tls/certs
# Debian keeps the database in each user's home.
echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros
echo 8 > /etc/dnf/vars/releasever
cat > /etc/dnf/dnf.conf <<'END'
[main]
gpgcheck=1
installonly_limit=3
clean_requirements_on_remove=True
best=True
skip_if_unavailable=False
END
cat > /etc/yum.repos.d/Rocky-BaseOS.repo <<'END'
[baseos]
name=Rocky Linux $releasever - BaseOS
baseurl=file:///srv/repo
gpgcheck=1
enabled=1
gpgkey=file:///etc/pki/rpm-gpg/RPM-GPG-KEY-rockyofficial
END
ln -s dnf /usr/bin/yum
ln -s /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt
ln -s certs/ca-bundle.crt /etc/pki/tls/cert.pem

python36=/usr/libexec/platform-python3.6.d
ln -s "$python36/bin/python3.6" /usr/libexec/platform-python
ln -sf /etc/pki/tls/cert.pem "$python36/ssl/cert.pem"

ln -sf bash /usr/bin/sh
groupadd --system wheel
echo 'LANG=C.UTF-8' | tee /etc/locale.conf > /etc/default/locale

# On EL8 a command run over SSH also reads /etc/profile.d, and so has `module`.
cat > /etc/bashrc <<'END'
if ! shopt -q login_shell; then
    for script in /etc/profile.d/*.sh; do
        [ -r "$script" ] && . "$script" > /dev/null
    done
    unset script
fi
END
rm -f /etc/skel/.profile /etc/skel/.bash_logout /root/.profile
echo '. /etc/bashrc' | tee /etc/skel/.bashrc > /root/.bashrc
echo '. ~/.bashrc' | tee /etc/skel/.bash_profile > /root/.bash_profile
sed -i 's/^\( *HashKnownHosts\) yes/\1 no/' /etc/ssh/ssh_config

# Debian calls the service ssh, and makes host keys at installation, not at boot.
find /etc/systemd /usr/lib/systemd/system \( -name 'ssh.*' -o -name sshd.service \) -delete
# systemd would make a second service of the init script, to race ours for the port.
rm /etc/init.d/ssh /etc/rc?.d/*ssh
cat > /usr/lib/systemd/system/sshd.service <<'END'
[Unit]
Description=OpenSSH server daemon
After=network.target

[Service]
Type=notify
Environment=KEY=/etc/ssh/ssh_host_ed25519_key
ExecStartPre=/bin/sh -c '[ -f "$$KEY" ] || ssh-keygen -q -t ed25519 -N "" -f "$$KEY"'
ExecStart=/usr/sbin/sshd -D -h ${KEY}
ExecReload=/bin/kill -HUP $MAINPID
KillMode=process
RuntimeDirectory=sshd

[Install]
WantedBy=multi-user.target
END
