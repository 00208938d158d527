"""Shallow trees, boosted on top of the stumps."""
