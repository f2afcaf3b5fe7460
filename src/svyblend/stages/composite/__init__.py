"""The ways to blend the two weighted samples."""
