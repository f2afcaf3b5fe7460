"""DuckDB tables, fingerprints, manifests and releases."""
