"""Labelled history in memory, and the features that each row had at its time."""
