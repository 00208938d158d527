"""Opening input and sniffing its format: from bytes to tables of raw cells."""
