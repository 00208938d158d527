"""An entity's events lie on every partition, so whoever scores with entities reads the whole input."""
