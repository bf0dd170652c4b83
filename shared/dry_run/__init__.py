"""`submit --dry-run`: draw a sample of a folder, read it, and predict the job."""
