"""What every layer uses: errors, files, the store, the prefix and processes. It keeps to Python 3.6."""
