"""Sealing, verifying and recomputing releases."""
