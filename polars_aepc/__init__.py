"""Adaptive Excess-Preserving Clipping for Polars. Importing it registers `.aepc` on expressions."""

from polars_aepc.errors import ColumnError, InputError, ParameterError, TableFileError
from polars_aepc.files.read import scan
from polars_aepc.namespace import col
from polars_aepc.settings import Settings

__all__ = [
    "ColumnError",
    "InputError",
    "ParameterError",
    "Settings",
    "TableFileError",
    "col",
    "scan",
]
