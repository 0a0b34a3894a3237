"""The fit and the transform of AEPC, as Polars expressions."""
