"""The reader as a small Python API."""
