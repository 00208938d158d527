"""From fetched records to verdicts and dead letters. The worker and a replay take the same steps."""
