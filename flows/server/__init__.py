"""The Prefect server that flows report to."""
