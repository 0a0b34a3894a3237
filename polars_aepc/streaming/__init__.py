"""The exact fit in bounded memory: passes over a source, whose summaries merge."""
