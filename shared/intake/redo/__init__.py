"""Reading the pieces of a job again, from where their files are now."""
