"""Making and checking bundles. `_node/bundle*.py` read them.

Each part is a module with `gather(request)`, which lists its files, and `gaps(bundle)`, which says what a
target would miss. `gaps` judges by the files themselves, never by the manifest's list of them.
"""
