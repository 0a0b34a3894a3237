"""Batches of rows, the networks that encode them, and running those networks."""
