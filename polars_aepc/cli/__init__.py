"""The `aepc` command, and what the `ratab` command shares with it."""
