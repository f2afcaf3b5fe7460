"""Statistics on frozen weights."""
