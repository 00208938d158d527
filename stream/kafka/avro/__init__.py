"""Avro events and verdicts, and the schema registry that describes them."""
