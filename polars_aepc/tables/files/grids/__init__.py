"""Our rules for reading a grid of text, from a CSV or a sheet, as a typed table."""
