"""What a model needs of a table, and the plan of which columns supply it."""
