"""The release of both packages, which both `pyproject.toml` files read."""

__version__ = "0.7.0"
