"""Each card's recent transactions: what is remembered, for how long, and how it is stored."""
