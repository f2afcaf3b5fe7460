"""Prefect flows: weighting, comparison and simulation; schedules; the private server."""
