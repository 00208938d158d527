"""From the tables that an input holds to the one table of payments: choosing, applying changes, joining."""
