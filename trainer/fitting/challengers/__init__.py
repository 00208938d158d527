"""Fitting the detectors that the stumps are compared with."""
