"""Fit, calibrate and adapt models."""
