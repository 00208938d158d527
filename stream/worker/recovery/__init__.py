"""What a session does before it scores: repair the last transaction, restore cards, and find its offsets."""
