"""Looking into a fitted model: its metrics, why it predicts what it does, and drift."""
