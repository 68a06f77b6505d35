"""What a site asks for: stack files, their locks and sources, and data sets."""
