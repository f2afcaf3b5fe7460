"""The population as a reference file shows it: its cells, its sampling error, and rows that stand in for it."""
