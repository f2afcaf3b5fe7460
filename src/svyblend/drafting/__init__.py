"""Drafting a study from its data files."""
