"""Readers for the files that people export."""
