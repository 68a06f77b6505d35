"""Which lab is meant: its names, ports and state folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

LAB_DIR = Path(__file__).resolve().parents[1]
STATE_ROOT = LAB_DIR.parents[1] / ".lab"
NODES = ("login", "cn1", "cn2")
# inventories/lab/hosts.yml computes the same ports.
FIRST_PORT = 22220
PORTS_PER_LAB = 10
# Started only by name, for a larger cluster. Their ports end below those that the kernel hands out.
MORE_NODES = tuple(f"cn{number}" for number in range(3, 64))
MORE_FIRST_PORT = 24000
ALL_NODES = (*NODES, *MORE_NODES)


class SettingError(ValueError):
    """An argument or an FXSTACK_LAB_ variable is not valid."""


@dataclass(frozen=True)
class Lab:
    number: int

    @classmethod
    def from_environment(cls) -> "Lab":
        text = os.environ.get("FXSTACK_LAB_ID") or "0"
        # No leading zero: the inventory and molecule use the text as a folder's name.
        if not re.fullmatch(r"[1-9]?[0-9]", text):
            raise SettingError(f"FXSTACK_LAB_ID must be a number from 0 to 99, not {text!r}")
        return cls(int(text))

    @property
    def name(self) -> str:
        """The name of the network."""
        return f"fxstack-lab{self.number}"

    @property
    def state(self) -> Path:
        return STATE_ROOT / str(self.number)

    @property
    def volume(self) -> str:
        """podman takes the start of a volume's name for it, so lab 2's must not begin lab 21's."""
        return f"{self.name}-shared"

    def container(self, node: str) -> str:
        return f"{self.name}-{node}"

    def port(self, node: str) -> int:
        if node in MORE_NODES:
            return MORE_FIRST_PORT + len(MORE_NODES) * self.number + MORE_NODES.index(node)
        return FIRST_PORT + PORTS_PER_LAB * self.number + NODES.index(node)
