"""Learning with labels: what a network predicts, and how that is judged."""
