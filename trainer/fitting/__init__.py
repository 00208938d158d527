"""Fitting a detector and its thresholds, with whatever is left open chosen on held-out rows."""
