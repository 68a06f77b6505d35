"""The node's own system: packages, the firewall, SELinux, SSH keys and the mirror."""
