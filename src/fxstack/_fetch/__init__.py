"""Downloads on the controller: files, the package index and git."""
