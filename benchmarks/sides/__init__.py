"""The code that is timed. Each module runs in a process of its own, and a peer's in its own environment."""
