"""Which columns of a `Grid` are numbers, dates or booleans, judged on all of its rows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NoReturn

import polars as pl
import polars.selectors as cs

from polars_aepc.display import RowCounter, Update, counted
from polars_aepc.tables import TableFileError, by_name, parsers
from polars_aepc.tables.files.grids import cell_counts
from polars_aepc.tables.files.grids.cell_counts import AMOUNTS, KINDS, Counts, count_cells
from polars_aepc.tables.files.grids.grid import Grid
from polars_aepc.tables.files.options import DecimalMark, ReadOptions, option

_SAMPLE_CELLS = 200_000
_FEW_VALUES = 20
_TITLE_ROWS = 5
# The spellings of a missing value that need no stripping or change of case.
_PLAIN_MISSING = [" ", "NaN", "None", *parsers.MISSING, *map(str.upper, parsers.MISSING)]
_CHOICES = {"number": "decimal", "date": "date_order"}
_UNCLEAR = {
    "number": "numbers whose mark may be decimal or separate thousands",
    "date": "dates in which the day or the month may come first",
}


@dataclass
class ColumnTypes:
    """What the columns hold. Any column that is not listed here is text.

    Attributes:
        kinds: The name of each typed column's `Kind`.
        tidy: Those of them whose cells need no cleaning first.
        unconfirmed: Those of them that were typed by their first rows alone.
        empty: The columns with nothing in them.
        codes: The columns of digits that a number would change, such as 00123.
        units: The currency or unit of each column of amounts that has one.
        decimal: The decimal mark, if any column shows one.
        doubts: Why each column that would have been refused, had it been checked, is text.
    """

    kinds: dict[str, str] = field(default_factory=dict)
    tidy: set[str] = field(default_factory=set)
    unconfirmed: set[str] = field(default_factory=set)
    empty: set[str] = field(default_factory=set)
    codes: set[str] = field(default_factory=set)
    units: dict[str, str] = field(default_factory=dict)
    decimal: DecimalMark | None = None
    doubts: dict[str, str] = field(default_factory=dict)

    def value(self, name: str) -> pl.Expr:
        """The column's values, from its text."""
        text = by_name(name)
        if name in self.empty:
            # With no type of its own, it takes the one that other files give it.
            return pl.lit(None)
        if name not in self.kinds:
            text = text.str.strip_chars()
            return pl.when(text != "").then(text)
        kind = KINDS[self.kinds[name]]
        value = kind.read(text if name in self.tidy else parsers.present(text))
        if name in self.unconfirmed:
            # Polars has no expression that raises, but a strict cast can fail.
            failure = pl.when(value.is_null() & text.is_not_null()).then(pl.lit("?")).cast(pl.Int8)
            is_number = self.kinds[name] == "number"
            value = text.cast(pl.Float64) if is_number else pl.when(failure.is_null()).then(value)
        return value.fill_nan(None) if kind.family == "number" and kind.choice else value


def find_types(grid: Grid, reading: ReadOptions, show: Update) -> ColumnTypes:
    """Give each column the first kind that parses all of its cells."""
    counts, types = _count(grid, reading, show)
    fits = {}
    for name, count in counts.items():
        allowed = _allowed(name, grid, reading)
        fitting = _fitting(name, count, allowed, reading)
        if not count["filled"]:
            types.empty.add(name)
        elif name in reading.text or not (count["present"] or name in reading.typed):
            continue
        elif _is_code(count) and name not in reading.typed:
            types.codes.add(name)
        elif fitting:
            fits[name] = fitting
        else:
            nearest = max(allowed, key=lambda kind: count[kind])
            if name in reading.typed or _has_strays(count, nearest):
                if _is_checked(name, nearest, reading):
                    _refuse_stray(grid, name, count, nearest, reading)
                n_strays = max(count["present"] - count[nearest], 0)
                strays = f"but for {counted(n_strays, 'cell')}" if n_strays else "in mixed units"
                types.doubts[name] = f"{KINDS[nearest].family}s {strays}"

    options = {name: _choices(fitting, counts[name]) for name, fitting in fits.items()}
    # A workbook's own numbers say nothing about those that were typed into it as text.
    proven = {
        c for n, own in options.items() if len(own) == 1 and n not in grid.fractions for c in own
    }
    for name, fitting in fits.items():
        own = options[name]
        if len(own) > 1:
            own = _break_tie(own, proven, fitting[0], grid.dialect.separator)
        if len(own) <= 1:
            types.kinds[name] = next(k for k in fitting if not own or KINDS[k].choice in own)
        elif _is_checked(name, fitting[0], reading):
            _refuse_ambiguous(grid, name, fitting[0])
        else:
            types.doubts[name] = _UNCLEAR[KINDS[fitting[0]].family]
    types.units = {n: _first_unit(grid, n) for n in types.kinds if counts[n]["units"]}
    marks = {KINDS[kind].choice for name, kind in types.kinds.items() if counts[name]["marked"]}
    types.decimal = reading.decimal or ("." if "." in marks else "," if "," in marks else None)
    return types


def _count(grid: Grid, reading: ReadOptions, show: Update) -> tuple[dict[str, Counts], ColumnTypes]:
    """Each column's counts, and which columns are tidy or unconfirmed.

    The first rows' counts are used if a quick pass confirms them, and otherwise all are counted.
    """
    names = grid.cells.collect_schema().names()
    n_sample = min(max(_SAMPLE_CELLS // len(names), 10), 1000)
    counts = count_cells(grid.cells.head(n_sample), names, KINDS)
    if grid.n_rows <= n_sample:
        return counts, ColumnTypes()
    guesses = {name: _guess(name, count, grid, reading) for name, count in counts.items()}
    trusted = {
        name
        for name, guess in guesses.items()
        if reading.trusts_first_rows and guess not in (None, "text", "integer")
        if counts[name]["present"] == counts[name]["filled"]
    }
    guesses |= dict.fromkeys(trusted)
    checks = [
        _confirms(cs.by_name([n for n in names if guesses[n] == guess]).as_expr(), guess)
        for guess in set(guesses.values()) - {None}
    ]
    watched = RowCounter(show, "Checking the columns", grid.n_rows).watch(grid.cells)
    holds = watched.select(checks).collect(engine="streaming").row(0, named=True) if checks else {}
    holds |= {name: True for name in names if name in reading.text and counts[name]["filled"]}
    holds |= dict.fromkeys(trusted, True)
    if doubtful := [name for name in names if not holds.get(name)]:
        seen = [counts[name] for name in doubtful]
        families = {KINDS[k].family for c in seen for k in KINDS if c[k] or not c["present"]}
        kinds = [name for name, kind in KINDS.items() if kind.family in {"number", *families}]
        watched = RowCounter(show, "Checking them closely", grid.n_rows).watch(grid.cells)
        counts |= count_cells(watched, doubtful, kinds)
    return counts, ColumnTypes(tidy={n for n in names if holds.get(n)}, unconfirmed=trusted)


def _guess(name: str, count: Counts, grid: Grid, reading: ReadOptions) -> str | None:
    """The kind that the first rows settle on their own, or `"text"`, or None."""
    fitting = _fitting(name, count, _allowed(name, grid, reading), reading)
    if not count["present"] or name in reading.text:
        return None
    if not any(count[kind] for kind in KINDS):
        return None if name in reading.typed else "text"
    if _is_code(count) or not fitting or fitting[0] in AMOUNTS:
        return None
    return fitting[0] if len(_choices(fitting, count)) <= 1 else None


def _confirms(text: pl.Expr, guess: str | None) -> pl.Expr:
    if guess is None or guess == "text":
        return parsers.number(text).count() <= text.count() // 2
    unread = KINDS[guess].read(text).is_null()
    if guess == "integer":
        unread |= text.str.contains(cell_counts.CODE)
    return pl.when(unread).then(text).is_in(_PLAIN_MISSING).all()


def _fitting(name: str, count: Counts, allowed: list[str], reading: ReadOptions) -> list[str]:
    """The kinds that read all of a column. Amounts must also have one unit, and not be labels."""
    are_labels = count["label"] == count["present"] and count["distinct"] <= _FEW_VALUES
    # A currency may be left off, but 0.5 beside 50% or 500 g could mean either of two things.
    has_one_unit = count["units"] == 0 or (
        count["units"] == 1
        and (count["priced"] or count["with unit"] + count["zero"] == count["present"])
    )
    are_amounts = has_one_unit and (name in reading.typed or not are_labels)
    fitting = [kind for kind in allowed if count[kind] == count["present"]]
    return [kind for kind in fitting if kind not in AMOUNTS or are_amounts]


def _is_code(count: Counts) -> bool:
    """Digits that a number would change: a `CODE`, or too many for Int64."""
    changes = count["padded"] or count["integer"] < count["present"]
    return bool(changes and count["digits"] == count["present"])


def _allowed(name: str, grid: Grid, reading: ReadOptions) -> list[str]:
    """The kinds that the options, and a sheet's own types, leave."""
    decimal = "." if name in grid.fractions else reading.decimal
    chosen = {"number": decimal, "date": reading.date_order, "other": None}
    kinds = [
        k for k, v in KINDS.items() if v.choice is None or chosen[v.family] in (None, v.choice)
    ]
    # A sheet tells two hours from two o'clock, though both are spelled 2:00:00.
    if timedelta in set(map(type, grid.stored.get(name, ()))):
        kinds.remove("time")
    return kinds


def _choices(fitting: list[str], count: Counts) -> set[str | None]:
    """The decimal marks or date orders that the column allows; none if it makes no difference."""
    first = KINDS[fitting[0]]
    if first.choice is None or (first.family == "number" and not count["marked"]):
        return set()
    return {KINDS[kind].choice for kind in fitting}


def _break_tie(
    choices: set[str | None], proven: Collection[str | None], first: str, separator: str
) -> set[str | None]:
    """Narrow the decimal marks or date orders by other columns, and then by the separator."""
    shown = choices & set(proven)
    # Semicolons are written where the comma is decimal, though some files have them with points.
    usual = "," if separator == ";" else "."
    if len(shown) == 1 and not (shown == {"."} and usual == "," == KINDS[first].choice):
        return shown
    is_usual = KINDS[first].choice == usual and (usual in shown or not shown)
    return {usual} if is_usual else choices


def _is_checked(name: str, kind: str, reading: ReadOptions) -> bool:
    is_wanted = reading.checked is None or name in reading.checked
    return name in reading.typed or (
        is_wanted and (reading.checks_dates or KINDS[kind].family != "date")
    )


def _has_strays(count: Counts, nearest: str) -> bool:
    """Whether this is numbers with typos, and not codes or categories (`2`, `4`, `more`)."""
    is_varied = count["distinct"] > _FEW_VALUES
    if KINDS[nearest].family == "other":
        return False
    if count["padded"] and not count["marked"]:
        return False
    if nearest in AMOUNTS and 2 * count["with unit"] > count["present"]:
        # A few repeated sizes, such as `8 GB` and `1 TB`, are categories. So are addresses: `12b`.
        repeat = not is_varied and 2 * count["distinct"] <= count["present"]
        return bool(count["priced"]) or not (repeat or 2 * count["label"] > count["with unit"])
    read = count[nearest] - (count["with unit"] if nearest in AMOUNTS else 0)
    others = count["present"] - read
    almost = (count["bound"] + count["with unit"] - count["label"]) * is_varied
    if not others or 2 * (read + almost) <= count["present"]:
        return False
    if others == 1 or 10 * others < count["present"] or 2 * almost > others:
        return True
    # Where the others have letters and digits, as in `PC 17599`, all of them are codes.
    return is_varied and 2 * count["lettered"] <= others


def _refuse_stray(
    grid: Grid, name: str, count: Counts, nearest: str, reading: ReadOptions
) -> NoReturn:
    cell = pl.col("cell")
    is_bad = KINDS[nearest].read(cell).is_null()
    expected = "dates" if KINDS[nearest].family == "date" else "plain numbers"
    if nearest in AMOUNTS:
        unit = _first_unit(grid, name) if 2 * count["with unit"] > count["present"] else None
        is_bad |= parsers.unit(cell).ne_missing(unit) & ~cell.str.contains(cell_counts.ZERO)
        expected = f"numbers that are all in {unit!r}" if unit else expected
    row, found = _first(grid, name, is_bad)
    remedy = "" if name in reading.typed else f", or read the column as text with {option('text')}"
    if row <= grid.header.start + _TITLE_ROWS:
        remedy += f". If that row is the header, say so with {option('header_row')}"
    raise TableFileError(
        f"{grid.source}: row {row} of column {name!r} is {found[:60]!r}, but it should hold "
        f"{expected}. Correct it{remedy}."
    )


def _first_unit(grid: Grid, name: str) -> str:
    units = grid.cells.select(parsers.unit(parsers.present(by_name(name)))).drop_nulls()
    return str(units.head(1).collect(engine="streaming").item())


def _refuse_ambiguous(grid: Grid, name: str, kind: str) -> NoReturn:
    family = KINDS[kind].family
    row, found = _first(grid, name, pl.col("cell").str.contains("[.,/-]"))
    doubt = {
        "number": "its mark is decimal or separates thousands. Name the decimal mark",
        "date": "the day or the month comes first. Say dmy or mdy",
    }
    raise TableFileError(
        f"{grid.source}: row {row} of column {name!r} is {found!r}, and nothing in the file shows "
        f"whether {doubt[family]} with {option(_CHOICES[family])}."
    )


def _first(grid: Grid, name: str, is_bad: pl.Expr) -> tuple[int, str]:
    value = parsers.present(by_name(name)).alias("cell")
    rows = grid.cells.select(value).with_row_index(offset=grid.header.start + 1).drop_nulls()
    row, found = rows.filter(is_bad).head(1).collect(engine="streaming").row(0)
    return row, found
