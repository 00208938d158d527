"""Talking to Kafka: signing in, topics, record batches, requests and Avro."""
