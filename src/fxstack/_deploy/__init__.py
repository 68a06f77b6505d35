"""The controller's half of a deployment: planning, reaching the nodes, and the actions that roles call."""
