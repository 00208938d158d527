"""Figures that judge scores and verdicts against labels."""
