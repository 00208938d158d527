"""Cards, times and amounts that are not simply one field's value, read alike in files and in events."""
