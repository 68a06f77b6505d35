"""Repackages Debian as EL8 RPMs. Only the catalog is read on the host; the rest runs in the build."""
