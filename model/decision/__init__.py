"""From a score to a verdict: thresholds, rules and reasons, and the model that holds them all."""
