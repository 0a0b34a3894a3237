"""What the text of a cell means. Each reader gives null for text that is not of its kind."""

import polars as pl

_MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null"]
_CLOCK = r"^(\S{10})[T ]"


def present(text: pl.Expr) -> pl.Expr:
    """The text without spaces around it; null for the usual spellings of a missing value."""
    text = text.str.strip_chars()
    return pl.when(~text.str.to_lowercase().is_in(_MISSING)).then(text)


def integer(text: pl.Expr) -> pl.Expr:
    """A whole number."""
    return text.cast(pl.Int64, strict=False)


def number(text: pl.Expr) -> pl.Expr:
    """A number with a decimal point, or none."""
    return text.cast(pl.Float64, strict=False)


def comma_number(text: pl.Expr) -> pl.Expr:
    """A number with a decimal comma, or none."""
    return number(text.str.replace_many([",", "."], [".", ","]))


def boolean(text: pl.Expr) -> pl.Expr:
    """`true` or `false`, in any case."""
    lower = text.str.to_lowercase()
    return pl.when(lower.is_in(["true", "false"])).then(lower == "true")


def date(text: pl.Expr) -> pl.Expr:
    """An ISO 8601 date."""
    return _with_full_year(text).str.to_date("%Y-%m-%d", strict=False)


def datetime(text: pl.Expr) -> pl.Expr:
    """An ISO 8601 date, with or without a time of day, and with no time zone."""
    text = _with_full_year(text).str.replace(_CLOCK, "${1}T")
    formats = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d"]
    return pl.coalesce(text.str.to_datetime(f, time_unit="us", strict=False) for f in formats)


def instant(text: pl.Expr) -> pl.Expr:
    """An ISO 8601 time with an offset or `Z`, in UTC."""
    return (
        _with_full_year(text)
        .str.replace(_CLOCK, "${1}T")
        .str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", time_zone="UTC", strict=False)
    )


def _with_full_year(text: pl.Expr) -> pl.Expr:
    # %Y alone would read 01-02-03 as a day in the year 1.
    return pl.when(text.str.contains(r"^\d{4}-")).then(text)
