"""Prefect tasks: ingest, any stage, publish."""
