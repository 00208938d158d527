"""Events as columns, and the one meaning of each value in them: ids, numbers, times and money."""
