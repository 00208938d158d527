"""Changing the model in use: retraining, promotion and tuning."""
