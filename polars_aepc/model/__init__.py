"""The fitted `Model`, with its file, its group keys and its check for drift."""
