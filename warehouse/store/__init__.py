"""DuckDB files, and tables in and out of them."""
