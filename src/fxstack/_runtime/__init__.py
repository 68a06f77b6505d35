"""What runs in a release: the launcher, the samples, acceptance, the kernels and Horovod's additions."""
