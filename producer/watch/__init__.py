"""The hot folder: reading files as they arrive, and moving them away."""
