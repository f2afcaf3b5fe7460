"""Disclosure control: what an output meant for others may show."""
