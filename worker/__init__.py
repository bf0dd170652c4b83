"""The Celery app and the one function that turns a batch into rows."""
