"""The commands: find files, cut batches, dispatch, report."""
