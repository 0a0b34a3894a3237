"""Writing outputs without destroying anything."""
