"""Columns of cells as text, keys, labels, numbers and times, however people spell them."""
