"""Slurm and PJM: host lists, their commands, and running a call as a job."""
