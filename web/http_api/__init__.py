"""The HTTP API, through which other systems send scans and fetch results."""
