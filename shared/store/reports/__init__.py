"""Read-only queries: results, manifests and counts."""
