"""Finding the files that a path, a pattern or a URL stands for."""
