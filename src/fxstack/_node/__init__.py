"""Steps that run on a node. They keep to the standard library of Python 3.6, all that bare EL8 has."""
