"""Reading a bundle, also on a host that has no fxstack yet."""
