"""Compiling Python, Horovod and the kernel library."""
