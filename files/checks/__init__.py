"""What may be wrong with rows that are each well formed: their order, their dates, repeats and blocks."""
