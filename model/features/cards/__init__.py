"""Each card's recent transactions, and the features derived from them."""
