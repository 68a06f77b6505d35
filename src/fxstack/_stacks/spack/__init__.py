"""What a controller does for Spack, whether it deploys or makes a bundle."""
