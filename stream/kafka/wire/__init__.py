"""Fetching, writing and committing whole batches, through aiokafka's connections and protocol classes."""
