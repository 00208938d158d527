"""Which model a worker runs: what it checks before it starts, and how it follows a registry."""
