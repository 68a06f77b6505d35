#!/bin/sh
# What the admin of a Slurm cluster has done. Run on login first.
set -eu

if [ "$(uname -n)" = login ]; then
    dnf -qy install slurm-slurmctld
    (umask 077 && head -c 128 /dev/urandom > /shared/munge.key)
    services=slurmctld
else
    dnf -qy install slurm-slurmd python3.11 gcc-toolset-12-gcc-c++ make patch git openmpi-devel
    services=slurmd
    # Slurm's PMIx plugin opens the library by the name that only its development package has.
    for library in /usr/lib/*/pmix2/lib/libpmix.so.2; do
        [ ! -e "$library" ] || ln -sf libpmix.so.2 "${library%.2}"
    done
fi
install -m 400 -o munge -g munge /shared/munge.key /etc/munge/munge.key

mkdir -p /etc/slurm /var/spool/slurmctld /var/spool/slurmd
# Containers have no cgroups to give away, so memory is not limited.
cat > /etc/slurm/slurm.conf <<'END'
ClusterName=lab
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
JobCompType=jobcomp/filetxt
JobCompLoc=/var/log/slurm-jobs
ReturnToService=2
NodeName=cn[1-2] CPUs=2
PartitionName=short Nodes=ALL MaxTime=1 Default=YES
PartitionName=a64fx Nodes=ALL
END
systemctl start munge "$services"
[ "$services" = slurmctld ] || systemctl stop sshd
