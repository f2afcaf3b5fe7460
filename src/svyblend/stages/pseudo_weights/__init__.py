"""The ways to weight the nonprobability sample."""
