"""Real servers, real commands and sample scans, for the tests and the benchmarks."""
