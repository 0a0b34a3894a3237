"""The `aepc` command."""
