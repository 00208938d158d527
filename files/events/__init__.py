"""Planned tables as events: a batch at a time to score or send, or all at once to train on."""
