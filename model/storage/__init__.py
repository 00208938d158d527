"""Model files and registries."""
