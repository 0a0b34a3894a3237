"""Adaptive Excess-Preserving Clipping. Importing it registers `.aepc` on expressions and frames."""

from polars_aepc.errors import (
    ColumnError,
    InputError,
    ModelFileError,
    ParameterError,
    SourceChangedError,
    TableFileError,
)
from polars_aepc.files.read import scan
from polars_aepc.frame_namespace import FrameNamespace
from polars_aepc.model import Model, load
from polars_aepc.namespace import col
from polars_aepc.settings import Settings
from polars_aepc.streaming.cluster import fit_files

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
