"""Boosting of decision stumps."""
