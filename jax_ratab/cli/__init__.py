"""The `ratab` command."""
