"""The controller's half of each task. Roles say which step runs when; the steps are here."""
