"""The svyblend command."""
