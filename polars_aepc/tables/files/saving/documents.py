"""What the JSON documents of both kinds of saved model have in common."""

import json
from typing import Any

from polars_aepc.tables import ModelFileError


def to_json(document: dict[str, Any]) -> str:
    """Standard JSON. NumPy scalars, which a parameter search hands out, become plain numbers."""
    return json.dumps(
        document, indent=2, ensure_ascii=False, allow_nan=False, default=lambda n: n.item()
    )


def check_format(document: Any, path: object, what: str, name: str, version: int) -> None:
    """Raise a `ModelFileError` unless the document has this format, in a version up to this."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise ModelFileError(f"{path} is not {what}.")
    if isinstance(found := document.get("format_version"), int) and found > version:
        raise ModelFileError(
            f"{path} has the newer format version {found}; this release reads up to {version}. "
            "Upgrade this library."
        )
    if found not in range(1, version + 1):
        raise ModelFileError(f"{path} is damaged (no format has the version {found!r}).")
