"""A cluster of containers, with systemd and sshd, for the tests to deploy to."""
