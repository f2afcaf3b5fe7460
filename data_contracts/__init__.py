"""Great Expectations suites, generated from the study and the table definitions."""
