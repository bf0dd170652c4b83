"""Files in, grey pages out: which files are scans, how they split into pages, how those decode."""
