"""Adaptive Excess-Preserving Clipping. Importing it registers the `.aepc` namespaces."""

from polars_aepc.method import Settings
from polars_aepc.model import Model, load
from polars_aepc.namespaces import FrameNamespace, SeriesNamespace, col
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
from polars_aepc.version import __version__ as __version__

__all__ = [
    "ColumnError",
    "FrameNamespace",
    "InputError",
    "Model",
    "ModelFileError",
    "ParameterError",
    "SeriesNamespace",
    "Settings",
    "SourceChangedError",
    "TableFileError",
    "col",
    "fit_files",
    "load",
    "scan",
]
