"""The kinds of model. Each decodes its own events, and turns them into the matrix that a detector sees."""
