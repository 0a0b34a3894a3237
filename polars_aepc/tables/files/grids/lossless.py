"""Whether a column of text can be given its type and lose nothing."""

from collections.abc import Collection, Mapping
from decimal import Decimal

import polars as pl

from polars_aepc.tables import parsers
from polars_aepc.tables.files.grids.cell_counts import AMOUNTS, KINDS, stacked

_DIGITS_OF_A_FLOAT = 15
_TEXT = pl.col("text")


def changed_by_typing(text: pl.LazyFrame, kinds: Mapping[str, str]) -> set[str]:
    """The columns that must stay text, given the name of each one's `Kind`.

    A column of numbers is safe if one number format would write all its cells again. That is so for
    `1.50` beside `2.25`, and not for the versions `1.1` and `1.10`.
    """
    changed: set[str] = set()
    for kind in set(kinds.values()):
        names = [name for name in kinds if kinds[name] == kind]
        rows = stacked(text, names).with_columns(text=parsers.present(pl.col("cell"))).drop_nulls()
        if kind == "integer":
            loses = _TEXT.str.contains(r"^\+|^-?0\d|^-0$").any()
        elif KINDS[kind].family == "number":
            rows = _with_digits(rows, kind)
            loses = _number_loses(kind)
        else:
            # Times are kept to the microsecond, and in UTC.
            loses = _TEXT.str.contains(r":\d\d\.\d{6}0*[1-9]|:\d\d.*[+-]0?0?:?0?[1-9][\d:]*$").any()
        found = rows.group_by("column").agg(loses=loses).filter("loses")
        changed.update(found.collect(engine="streaming")["column"])
    return changed


def changed_by_rounding(text: pl.LazyFrame, names: Collection[str]) -> set[str]:
    """The columns of plain numbers in which a float cannot hold one of them."""
    rounded = stacked(text, names).filter(_is_rounded(pl.col("cell"))).select("column").unique()
    return set(rounded.collect(engine="streaming")["column"])


def _with_digits(rows: pl.LazyFrame, kind: str) -> pl.LazyFrame:
    """Add each cell's `digits`, with no mark but a decimal point, its `decimals` and `rounded`."""
    text = parsers.swap_marks(_TEXT) if KINDS[kind].choice == "," else _TEXT
    if kind not in ("number", "comma number"):
        text = text.str.replace_all(r"[,'\s()−]|^-|-$", "")
    mantissa = pl.col("digits").str.replace("[eE].*", "")
    decimals = mantissa.str.len_bytes() - mantissa.str.find(".", literal=True) - 1
    rows = rows.with_columns(digits=text)
    return rows.with_columns(decimals=decimals.fill_null(0), rounded=_is_rounded(pl.col("digits")))


def _number_loses(kind: str) -> pl.Expr:
    digits, decimals = pl.col("digits"), pl.col("decimals")
    # A format has a fixed number of decimals, or as few as needed with either `2` or `2.0`.
    is_padded = digits.str.contains(r"\.\d+0([eE]|$)")
    has_both = digits.str.contains(r"\.0$").any() & digits.str.contains(r"^-?\d+$").any()
    has_two_formats = (is_padded.any() | has_both) & (decimals.min() != decimals.max())
    is_code = digits.str.contains(r"^\+|^-?0\d|^\d+[eE]\d+$|\.$")
    has_unit = parsers.unit(_TEXT).is_not_null() if kind in AMOUNTS else pl.lit(False)
    return has_two_formats | (is_code | has_unit | pl.col("rounded")).any()


def _is_rounded(digits: pl.Expr) -> pl.Expr:
    """Whether the nearest float differs from a number in any digit that was written."""

    def is_rounded(text: str) -> bool:
        exact, nearest = Decimal(text), float(text)
        places = len(exact.as_tuple().digits) - 1
        return exact not in (Decimal(f"{nearest:.{places}e}"), Decimal(repr(nearest)))

    def are_rounded(doubtful: pl.Series) -> pl.Series:
        rounded = filter(is_rounded, doubtful.drop_nulls().unique())
        return doubtful.is_in(list(rounded))

    is_long = (digits.str.len_bytes() > _DIGITS_OF_A_FLOAT) | digits.str.contains(r"[eE][+-]?\d{3}")
    # Polars writes a float in its shortest form, and so do most writers. Python judges the rest.
    is_doubtful = is_long & (parsers.number(digits).cast(pl.String) != digits)
    doubtful = pl.when(is_doubtful).then(digits)
    return doubtful.map_batches(are_rounded, pl.Boolean, is_elementwise=True)
