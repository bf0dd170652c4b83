"""Compose practice material from single characters."""
