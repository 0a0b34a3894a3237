"""From tables to batches: reading, splitting into folds, and encoding columns and labels."""
