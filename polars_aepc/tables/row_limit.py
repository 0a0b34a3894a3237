"""The number of rows that Polars can count."""

import polars as pl

from polars_aepc.tables.errors import InputError


def check_row_count(n_rows: int, source: str) -> None:
    """Refuse more rows than the installed Polars can number, which is 2³² − 1 by default."""
    if n_rows > (most := pl.select(pl.get_index_type().max()).item()):
        raise InputError(
            f"{source} has {n_rows:,} rows, and this build of Polars counts to {most:,}. Install "
            "polars[rt64]."
        )
