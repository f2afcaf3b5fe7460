"""HTML reports. They lay out tables and compute no statistics."""
