"""Running bazel, and recording what it fetches.

The recipes import `launch`, `record`, `serving` and `workspaces`, so those keep to Python 3.6.
"""
