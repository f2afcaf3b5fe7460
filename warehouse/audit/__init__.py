"""Questions about stored runs: traces, differences and SQL."""
