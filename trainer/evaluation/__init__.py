"""Putting models to the test: backtests, comparisons, grades, and the scores of a file."""
