"""The pictures that keyers see: made small for the database, and turned upright for showing."""
