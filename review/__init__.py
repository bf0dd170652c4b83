"""The review web page."""
