"""Grouping locations, or any other points."""
