"""Where replicates and simulation trials run."""
