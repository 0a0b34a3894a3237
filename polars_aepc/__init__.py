"""Adaptive Excess-Preserving Clipping. Importing it registers `.aepc` on expressions and frames."""

from polars_aepc.method import Settings
from polars_aepc.model import Model, load
from polars_aepc.namespaces import FrameNamespace, col
from polars_aepc.streaming.cluster import fit_files
from polars_aepc.tables import (
    ColumnError,
    InputError,
    ModelFileError,
    ParameterError,
    SourceChangedError,
    TableFileError,
)
from polars_aepc.tables.files import scan

__all__ = [
    "ColumnError",
    "FrameNamespace",
    "InputError",
    "Model",
    "ModelFileError",
    "ParameterError",
    "Settings",
    "SourceChangedError",
    "TableFileError",
    "col",
    "fit_files",
    "load",
    "scan",
]
