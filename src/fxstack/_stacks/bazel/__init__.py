"""Recording what real bazel fetches, for `fxstack pin`."""
