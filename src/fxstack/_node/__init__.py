"""What runs on a node. It keeps to the standard library of Python 3.6, all that bare EL8 has."""
