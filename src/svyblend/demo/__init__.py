"""Synthetic surveys with known true values."""
