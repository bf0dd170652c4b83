"""Jobs, their batches, and the rows that a batch commits."""
