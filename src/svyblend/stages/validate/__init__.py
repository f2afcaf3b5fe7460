"""Turn the two files into typed tables that agree with each other."""
