"""What fxstack adds to Horovod. The build copies this package to `horovod._fxstack`.

A stack's patches call it from Horovod's own modules. It imports nothing of fxstack, and serves both
Horovod 0.28.1 with Keras 2 or 3 and Horovod 0.19.5 with TensorFlow 2.2. See docs/horovod.md.
"""
