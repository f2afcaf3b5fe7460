"""Multilevel regression with poststratification, over both samples."""
