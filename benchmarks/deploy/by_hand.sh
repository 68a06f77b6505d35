#!/bin/bash
# The baseline, on one node: a venv, pip, and Horovod with the patches that it needs. Usage: by_hand.sh FOLDER
set -euo pipefail
cd "$1"
toolset=/opt/rh/gcc-toolset-12/root/usr/bin
export PATH=/opt/by-hand/bin:$toolset:/usr/lib64/openmpi/bin:$PATH LD_LIBRARY_PATH=/usr/lib64/openmpi/lib
export CC=$toolset/gcc CXX=$toolset/g++ TF_USE_LEGACY_KERAS=1 NO_GCE_CHECK=true
export PIP_INDEX_URL=file://$1/index PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

python3.11 -m venv /opt/by-hand
pip install --quiet --require-hashes --no-deps -r requirements.txt
pip install --quiet --require-hashes --no-deps -r samples.txt --target /opt/by-hand/share/samples

python -m tarfile --extract index/horovod/horovod-*.tar.gz /var/tmp
for patch in patches/*; do patch --quiet -p1 -d /var/tmp/horovod-* < "$patch"; done
cp -r _fxstack /var/tmp/horovod-*/horovod
HOROVOD_WITH_TENSORFLOW=1 HOROVOD_WITH_MPI=1 HOROVOD_WITH_GLOO=1 HOROVOD_WITHOUT_PYTORCH=1 \
    HOROVOD_WITHOUT_MXNET=1 MAKEFLAGS=-j$(nproc) \
    pip install --quiet --no-deps --no-build-isolation /var/tmp/horovod-*
python -c 'import horovod.tensorflow as hvd; assert hvd.mpi_built()'
