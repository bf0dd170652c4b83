"""Carry batches to the processes that sort them: through Redis, or to a local pool."""
