"""Reading and writing survey files."""
