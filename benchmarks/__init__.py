"""Time svyblend beside its peers: `uv run python -m benchmarks --help`."""
