"""The large samples on TensorFlow 2.2: upstream's own programs, with Horovod patched in as they start."""
