"""quota.py NODE CORES: lets a node's container use only that much processor time."""

import sys

from fxlab.engine import find_engine
from fxlab.settings import Lab


def limit(node, cores):
    lab = Lab.from_environment()
    period = max(100000, round(1000 / cores))  # microseconds; the least quota is 1000
    quota = [f"--cpu-period={period}", f"--cpu-quota={cores * period:.0f}"]
    find_engine(lab)("update", *quota, lab.container(node))


if __name__ == "__main__":
    limit(sys.argv[1], float(sys.argv[2]))
