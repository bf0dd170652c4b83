"""How sorting is going, for `status`, /metrics and /healthz."""
