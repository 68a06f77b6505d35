"""`fxstack accept`: run the samples on each node, and judge their speed. Imports no TensorFlow.

`plan` says what to run. `measure` has `fleet` start `node` on each host, and gets one record for each run.
`judge` holds those against `references`, and `reports` writes what it found. Judging needs only the records,
so it can be done later and elsewhere. `network` makes and judges one more record, of the links between nodes.
"""
