"""Flags, environments and edits as plain functions, which are tested without Spack."""
