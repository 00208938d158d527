"""What a table's names and first rows show about its kind, and about its card, time and amount."""
