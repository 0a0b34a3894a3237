"""What the text of a cell means. Each reader gives null for text that is not of its kind."""

from collections.abc import Callable

import polars as pl

Reader = Callable[[pl.Expr], pl.Expr]

MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", r"\n"]

# An amount has a currency on either side or a unit after it, and is negative by a minus sign on
# either side or by brackets. An accountant's dash stands for zero.
_CURRENCY = r"[A-Z]{0,2}\p{Sc}"
_DIGITS = r"\d(?:[\d,.'\s]*\d)?|[.,]\d+"
# Capitals straight after the digits make a code, such as `12B`.
_UNIT = rf"[)-]?\s*({_CURRENCY}|%)|(\s+\p{{L}}|\s*°|\p{{Ll}}|\p{{Lo}})[\p{{L}}/²³]{{0,7}}"
_AMOUNT = rf"^[(+−-]?(({_CURRENCY})\s*[(−-]?)?({_DIGITS}|-)({_UNIT})?[)-]?$"

_CLOCK = r"^(\S{10})[T ]"
_CLOCKS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"]


def present(text: pl.Expr) -> pl.Expr:
    """The text without spaces around it; null for the usual spellings of a missing value."""
    text = text.str.strip_chars()
    return pl.when(~text.str.to_lowercase().is_in(MISSING)).then(text)


def integer(text: pl.Expr) -> pl.Expr:
    """A whole number."""
    return text.cast(pl.Int64, strict=False)


def number(text: pl.Expr) -> pl.Expr:
    """A number with a decimal point, or none."""
    return text.cast(pl.Float64, strict=False)


def grouped_number(text: pl.Expr) -> pl.Expr:
    """As `number`, with any commas, spaces or apostrophes between thousands, and any minus sign."""
    text = text.str.replace("−", "-", literal=True)
    # In India only the last group has three digits.
    groups = r"\d{0,2}([,'\s]\d{3})+|\d?(,\d\d)+,\d{3}"
    is_grouped = text.str.contains(rf"^[+-]?[1-9]({groups})(\.\d*)?$")
    return number(pl.when(is_grouped).then(text.str.replace_all(r"[,'\s]", "")).otherwise(text))


def amount(text: pl.Expr) -> pl.Expr:
    """As `grouped_number`, and also `$1,101.50`, `($3.25)`, `3.25-`, `12.5%` or `12 kg`.

    `12.5%` is 0.125, as a workbook stores it, so that a sheet and its CSV export agree.
    """
    plain = number(text)
    text = _like(pl.when(plain.is_null()).then(text), _AMOUNT)
    size = grouped_number(text.str.extract(_DIGITS, 0).fill_null("0"))
    size = pl.when(text.str.contains(r"\d|\p{Sc}")).then(size)
    # Parsing with an exponent rounds once, while dividing by 100 would round twice.
    hundredths = pl.coalesce(number(size.cast(pl.String) + "e-2"), size / 100)
    size = pl.when(text.str.contains("%", literal=True)).then(hundredths).otherwise(size)
    is_negative = text.str.contains(r"[−-]|\(.*\)") & (size > 0)
    is_balanced = text.str.contains(r"^[^()]*(\([^()]*\)[^()]*)?$")
    signed = pl.when(is_balanced).then(pl.when(is_negative).then(-size).otherwise(size))
    return pl.coalesce(plain, signed)


def unit(text: pl.Expr) -> pl.Expr:
    """An amount's currency or unit; null if it has none."""
    text = _like(pl.when(number(text).is_null()).then(text), _AMOUNT)
    letters = text.str.replace_all(r"[\d,.'\s()+−-]", "")
    return pl.when(letters != "").then(letters)


def boolean(text: pl.Expr) -> pl.Expr:
    """`true` or `false`, in any case."""
    lower = text.str.to_lowercase()
    return pl.when(lower.is_in(["true", "false"])).then(lower == "true")


def time(text: pl.Expr) -> pl.Expr:
    """A time of day, with seconds: `12:30` might be minutes, or a score."""
    return _like(text, r"^\d\d?:\d\d:\d\d").str.to_time("%H:%M:%S%.f", strict=False)


def duration(text: pl.Expr) -> pl.Expr:
    """Hours, minutes and seconds that may pass a day, such as `36:00:00`."""
    parts = _like(text, r"^-?\d{1,9}:[0-5]\d:[0-5]\d(\.\d{1,6})?$").str.strip_prefix("-")
    hours, minutes, seconds = (parts.str.split(":").list.get(i).cast(pl.Float64) for i in range(3))
    micros = (hours * 60 + minutes).cast(pl.Int64) * 60_000_000 + (seconds * 1e6).round().cast(int)
    signed = pl.when(text.str.starts_with("-")).then(-micros).otherwise(micros)
    return signed.cast(pl.Duration("us"))


def iso_date(text: pl.Expr) -> pl.Expr:
    """Exactly `2024-01-31`."""
    return _like(text, r"^\d{4}-\d\d-\d\d$").str.to_date("%Y-%m-%d", strict=False)


def datetime(text: pl.Expr) -> pl.Expr:
    """An ISO 8601 date, with or without a time of day, and with no time zone."""
    text = _like(text, r"^\d{4}-").str.replace(_CLOCK, "${1} ")
    return _parse(text, ["%Y-%m-%d"])


def instant(text: pl.Expr) -> pl.Expr:
    """An ISO 8601 time with an offset or `Z`, in UTC."""
    return (
        _like(text, r"^\d{4}-")
        .str.replace(_CLOCK, "${1}T")
        .str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", time_zone="UTC", strict=False)
    )


def year_first(text: pl.Expr) -> pl.Expr:
    """As `datetime`, and also `2024/1/31` and `2024.01.31`."""
    return datetime(text.str.replace(r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", "${1}-${2}-${3}"))


def day_first(text: pl.Expr) -> pl.Expr:
    """`31/01/2024`, `31-1-2024`, `31.01.2024` or `31/01/24`, with or without a time of day."""
    return _year_last(_with_century(text, r"\d\d?/\d\d?/|\d\d\.\d\d\."), "[/.-]", "%d-%m")


def month_first(text: pl.Expr) -> pl.Expr:
    """`1/31/2024`, `01-31-2024` or `1/31/24`, with or without a time. None has dots."""
    return _year_last(_with_century(text, r"\d\d?/\d\d?/"), "[/-]", "%m-%d")


def month_named(text: pl.Expr) -> pl.Expr:
    """`31 Jan 2024`, `31-Jan-24` or `January 31, 2024`, with or without a time of day."""
    text = _with_century(text, r"\d\d?[ -][A-Za-z]+[ -]")
    text = _like(text, r"^(\d\d?[ -][A-Za-z]+|[A-Za-z]+ \d\d?,?)[ -]\d{4}\b")
    return _parse(text.str.replace_many([",", "-"], ["", " "]), ["%d %B %Y", "%B %d %Y"])


def as_date(reader: Reader) -> Reader:
    """A reader of datetimes, for those that have no time of day."""
    return lambda text: reader(pl.when(~text.str.contains(":")).then(text)).dt.date()


def with_decimal_comma(reader: Reader) -> Reader:
    """A reader of numbers, for those in which the point and the comma have swapped roles."""
    return lambda text: reader(swap_marks(text))


def swap_marks(text: pl.Expr) -> pl.Expr:
    """The text with points for its commas, and commas for its points."""
    return text.str.replace_many([",", "."], [".", ","])


def _like(text: pl.Expr, pattern: str) -> pl.Expr:
    """The text that matches. A date format alone would read 01-02-03 as a day in the year 1."""
    return pl.when(text.str.contains(pattern)).then(text)


def _with_century(text: pl.Expr, start: str) -> pl.Expr:
    """A year of two digits after `start` is from 1930 to 2029, as it is in Excel."""
    text = text.str.replace(rf"^({start})([0-2]\d)($|\s)", "${1}20${2}${3}")
    return text.str.replace(rf"^({start})([3-9]\d)($|\s)", "${1}19${2}${3}")


def _year_last(text: pl.Expr, mark: str, start: str) -> pl.Expr:
    pattern = rf"^(\d\d?){mark}(\d\d?){mark}(\d{{4}})\b"
    return _parse(_like(text, pattern).str.replace(pattern, "${1}-${2}-${3}"), [f"{start}-%Y"])


def _parse(text: pl.Expr, days: list[str]) -> pl.Expr:
    formats = [day + clock for day in days for clock in _CLOCKS]
    return pl.coalesce(text.str.to_datetime(f, time_unit="us", strict=False) for f in formats)
