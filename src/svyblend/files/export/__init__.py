"""A run's respondents and estimates, as files for other programs."""
