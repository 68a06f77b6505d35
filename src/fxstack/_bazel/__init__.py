"""Finds what bazel would download for a workspace, without bazel."""
