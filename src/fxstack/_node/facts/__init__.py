"""Reading a node's facts. Nothing here changes the node."""
