"""Runs: their folders, records and reuse."""

from svyblend.warehouse.runs.finding import find_run

__all__ = ["find_run"]
