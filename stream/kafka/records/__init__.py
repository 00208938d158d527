"""Kafka record batches to and from columns, with no Python object for each record."""
