"""Estimates with their standard errors, from the weights and their replicates."""
