"""Installing, verifying, activating and removing releases."""
