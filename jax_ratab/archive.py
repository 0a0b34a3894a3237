"""The saved file: a zip of `model.json` and `weights.safetensors`. Nothing in it is code."""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from polars_aepc import ModelFileError
from polars_aepc.tables.files import open_zip, read_entry, replacing

FORMAT = "jax_ratab"
FORMAT_VERSION = 1

T = TypeVar("T")
Document = dict[str, Any]
Arrays = dict[str, np.ndarray]
FilePath = str | os.PathLike[str]
Builder = Callable[[Document, Arrays], T]

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    SafetensorError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write(path: FilePath, kind: str, document: Document, arrays: Arrays) -> None:
    """Write the file whole, or leave what was at `path`."""
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind, **document}
    # A parameter search hands out NumPy scalars.
    text = json.dumps(
        document, indent=2, ensure_ascii=False, allow_nan=False, default=np.generic.item
    )
    # Safetensors writes an array's memory as it lies, and reads it back in row-major order.
    row_major = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    entries = {
        "model.json": text.encode(),
        "weights.safetensors": safetensors.numpy.save(row_major),
    }
    with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def read(path: FilePath, builders: Mapping[str, Builder[T]]) -> T:
    """Rebuild what a file holds, with the builder for its kind."""
    try:
        with open_zip(path, str(path), ModelFileError) as archive:
            document = json.loads(read_entry(archive, "model.json"))
            if document["format"] != FORMAT:
                raise ModelFileError(f"{path} is not a RaTab model.")
            if document["format_version"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has the newer format version {document['format_version']}; this "
                    f"release reads up to {FORMAT_VERSION}. Upgrade jax-ratab."
                )
            arrays = safetensors.numpy.load(read_entry(archive, "weights.safetensors"))
        if document["kind"] not in builders:
            raise ModelFileError(
                f"{path} holds a {document['kind']}, not a {' or '.join(builders)}."
            )
        return builders[document["kind"]](document, arrays)
    except ModelFileError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(
            f"{path} is damaged, cut short, or not a RaTab model ({type(error).__name__}: {error})."
        ) from error
