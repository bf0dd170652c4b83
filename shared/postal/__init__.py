"""Directories of valid codes, and plans that give each code a bin."""
