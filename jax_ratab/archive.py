"""The saved file: a zip of `model.json` and `weights.safetensors`. Nothing in it is code."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from polars_aepc.tables import ModelFileError
from polars_aepc.tables.files import (
    PathOrFile,
    check_format,
    open_zip,
    read_entry,
    replacing,
    to_json,
)

FORMAT = "jax_ratab"
FORMAT_VERSION = 4

T = TypeVar("T")
Document = dict[str, Any]
Arrays = dict[str, np.ndarray]
FilePath = str | os.PathLike[str]
Builder = Callable[[Document, Arrays], T]


def write(path: PathOrFile, kind: str, document: Document, arrays: Arrays) -> None:
    """Write the file whole, or leave what was at `path`."""
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind, **document}
    # Safetensors writes an array's memory as it lies, and reads it back in row-major order.
    row_major = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    place = replacing(Path(path)) if isinstance(path, str | os.PathLike) else nullcontext(path)
    with place as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr("model.json", to_json(document))
        archive.writestr("weights.safetensors", safetensors.numpy.save(row_major))


def read(path: PathOrFile, builders: Mapping[str, Builder[T]]) -> T:
    """Rebuild what a file holds, with the builder for its kind."""
    try:
        with open_zip(path, str(path), ModelFileError) as archive:
            document = json.loads(read_entry(archive, "model.json"))
            check_format(document, path, "a RaTab model", FORMAT, FORMAT_VERSION)
            arrays = safetensors.numpy.load(read_entry(archive, "weights.safetensors"))
        upgrades = _upgrade_from_1, _upgrade_from_2, _upgrade_from_3
        for upgrade in upgrades[document["format_version"] - 1 :]:
            upgrade(document, arrays)
        if document["kind"] not in builders:
            raise ModelFileError(
                f"{path} holds a {document['kind']}, not a {' or '.join(builders)}."
            )
        return builders[document["kind"]](document, arrays)
    except (ModelFileError, OSError):
        raise
    except Exception as error:
        raise ModelFileError(
            f"{path} is damaged, cut short, or not a RaTab model ({type(error).__name__}: {error})."
        ) from error


def _upgrade_from_1(document: Document, arrays: Arrays) -> None:
    """Add what format 2 has, with the values that leave the predictions as they were."""
    document["table"] |= {"text": None, "text_types": {}, "doubts": {}}
    if document["kind"] == "RaTabRegressor":
        n_targets = len(document["target"]["names"])
        document["target"] |= {"non_negative": [False] * n_targets, "factors": [1.0] * n_targets}
        document["task"] = {"loss": "squared_error", "quantiles": False}
        arrays["centre"], arrays["scale"] = (np.full(n_targets, x, np.float32) for x in (0, 1))


def _upgrade_from_2(document: Document, arrays: Arrays) -> None:
    """Add what format 3 has: the members are of one variant, and their ramps have a scale of 1."""
    for name in [name for name in arrays if name.endswith("embedding.missing_scale")]:
        scales = np.ones(arrays[name].shape[:-1], np.float32)
        arrays[name.removesuffix("missing_scale") + "ramp_scale"] = scales
    if "target" in document:
        document["variants"], arrays["shares"] = 1, np.ones(1, np.float32)


def _upgrade_from_3(document: Document, arrays: Arrays) -> None:
    """Add what format 4 has. Predictions are explained against the means and commonest codes."""
    document["summary"], arrays["quantiles"] = None, np.zeros((1, 1), np.float32)
