"""The network test of `fxstack accept`: pairs of nodes, then allreduce, through the release's own MPI.

`rounds` pairs the nodes. `jobs` has `fxstack run` start `probe` on them, and makes one `record` of what it
printed. `verdicts` judges that record, and `drawing` puts it on the page.
"""

NAME = "network"  # where a sample's name may stand
