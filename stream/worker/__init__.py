"""The worker: a session for each assignment, which recovers, scores and commits."""
