"""Measure a model, and report the figures."""
