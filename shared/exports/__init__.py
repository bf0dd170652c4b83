"""Write rows as a table, CSV, JSON or xlsx, a chunk at a time so that memory stays flat."""
