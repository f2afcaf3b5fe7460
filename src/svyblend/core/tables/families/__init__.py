"""The definitions of the tables: a module a family, each with its `TABLES`."""
