"""Pixels in, readings out: arrays only, no SQL, Celery or click."""
