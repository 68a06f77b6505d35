#!/bin/sh
# What years do to a cluster. bob deploys through sudo, with the password $1; alice runs the jobs.
set -eu
dnf -qy install tcsh sudo
echo "bob:$1" | chpasswd
printf '%s\n' 'bob ALL=(ALL) ALL' 'Defaults !env_reset, !env_delete, umask=0077' > /etc/sudoers.d/bob

# Settings that end any Python, pip or uv that heeds them.
mkdir -p /srv/leak/numpy /etc/uv
for module in numpy/__init__ six usercustomize; do
    echo "raise SystemExit('leaked: ' + __file__)" > /srv/leak/$module.py
done
printf '[global]\nindex-url = http://127.0.0.1:9\ntarget = /srv/leaked\n' > /etc/pip.conf
printf '[pip]\ntarget = "/srv/leaked"\n' > /etc/uv/uv.toml

# cn1 speaks Japanese, in the encoding of older sites. cn2 has no locale at all.
: > /etc/default/locale
for user in alice bob; do
    home=/home/$user
    usermod --shell /usr/bin/tcsh $user
    for version in 3.6 3.11; do
        mkdir -p $home/.local/lib/python$version
        cp -r /srv/leak $home/.local/lib/python$version/site-packages
    done
    printf '[install]\nprefix = /srv/leaked\n' > $home/.pydistutils.cfg
    {
        printf 'echo "\244\350\244\246\244\263\244\275 Welcome"\n'
        echo 'umask 077; set noclobber; unsetenv LANG; unsetenv LC_ALL'
        [ "$(uname -n)" = cn2 ] || echo 'setenv LANG ja_JP.eucJP; setenv LANGUAGE ja'
        echo 'setenv PYTHONPATH /srv/leak; setenv PIP_TARGET /srv/leaked; setenv UV_PYTHON /srv/leaked'
    } > $home/.tcshrc
    chown -R $user: $home
done

# As under root_squash, root's sessions cannot write what belongs to others.
mkdir -p /etc/systemd/system/sshd.service.d
printf '[Service]\nCapabilityBoundingSet=~CAP_DAC_OVERRIDE\n' > /etc/systemd/system/sshd.service.d/squash.conf
systemctl daemon-reload
systemctl restart sshd
