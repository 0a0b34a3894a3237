"""Reading and writing table files, for Python and for the commands."""
