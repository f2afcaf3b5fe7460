"""Writing a run's weighted file for other software."""
