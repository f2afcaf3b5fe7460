"""A study's schema, the table of methods and the thresholds."""
