"""Building and installing a release with Spack."""
