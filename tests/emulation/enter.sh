#!/bin/sh
# enter.sh ROOT SHARED ARGUMENT...: runs ROOT's arm64 /bin/sh on an emulated A64FX, as an ordinary user.
# SHARED, a folder in /var/tmp, is the same inside. Nothing else outlasts the command.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin
if [ "$1" != --inside ]; then
    exec unshare --map-root-user --mount --net --uts --ipc "$0" --inside "$@"
fi
root=$2 shared=$3
shift 3

ip link set lo up
hostname a64fx
mount --bind -o ro "$root" "$root"
for folder in dev proc sys; do mount --rbind "/$folder" "$root/$folder"; done
for folder in dev/shm home run tmp var/tmp; do mount -t tmpfs tmpfs "$root/$folder"; done
mkdir -p "$root/home/hpc" "$root/run/binfmt" "$root$shared"
mount --bind "$shared" "$root$shared"

# Since Linux 6.7 a user namespace has a binfmt_misc of its own, so the host's stays as it is.
mount -t binfmt_misc binfmt_misc "$root/run/binfmt"
sed "s|:/usr/|:$root/usr/|" "$root/usr/lib/binfmt.d/qemu-aarch64.conf" >"$root/run/binfmt/register"

# Jobs refuse to run as root, hence a second namespace. qemu lacks the call for Open MPI's single copy.
exec env -i HOME=/home/hpc USER=hpc PATH="$PATH" QEMU_CPU=a64fx NO_GCE_CHECK=true \
    OMPI_MCA_btl_vader_single_copy_mechanism=none \
    unshare --map-user=1000 --map-group=1000 --root="$root" /bin/sh "$@"
