"""List a folder, cut its files into batches, and feed them to a job."""
