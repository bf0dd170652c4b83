"""Decide whether a reading can be trusted, and say why not. No other step gives a reason."""
