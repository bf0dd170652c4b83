"""Scanned files in, grey pages out."""
