"""Numbers as people read them, in a terminal or a report."""

import math


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(2500, "row")
    ('1 row', '2,500 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def figure(value: float | None, digits: int = 5) -> str:
    """A number with so many digits, but all of those before the point; a dash if there is none.

    >>> [figure(x) for x in (0.0186851, 1234567.8, 3e-9, float("inf"))]
    ['0.018685', '1,234,568', '3e-09', '-']
    """
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def share(value: float | None) -> str:
    """A percentage that is 0 only if the share is.

    >>> [share(x) for x in (0, 1e-7, 0.01234)]
    ['0%', '<0.01%', '1.23%']
    """
    if value is None:
        return "-"
    return "0%" if value == 0 else "<0.01%" if value < 0.0001 else f"{value:.2%}"
