"""What all stages share: samples, the weight ledger, table definitions and `Stage`."""
