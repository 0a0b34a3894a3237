"""Finishing in one pass, when the rows are few or come in no particular order."""

from collections.abc import Callable

from polars_aepc.method import Settings
from polars_aepc.streaming.cells import Cells
from polars_aepc.streaming.ranks import Span
from polars_aepc.streaming.rows import Rows, Scope
from polars_aepc.streaming.tally import Tally
from polars_aepc.streaming.windows import Location, locate

# In standard errors. Wider than a sample's margin, since rows once let go cannot be had back.
_MARGIN = 6
_GROWTH_BETWEEN_LOOKS = 4


class Guess:
    """A tally that keeps every row until it is full, then only those near the ranks so far.

    This is Munro and Paterson's selection (1980), whose memory grows with √rows. If the rows
    drift, the ranks leave the windows, and it gives up. With groups it gives up once it is full.

    Attributes:
        tally: All rows so far, or None once it has given up.
    """

    def __init__(self, scope: Scope, settings: Settings, room: int) -> None:
        self.tally: Tally | None = Tally(scope, Cells.keeping_all(scope.size))
        self._scope, self._settings, self._room = scope, settings, room
        self._rows, self._next_look = 0, room
        self._location: Location | None = None

    def add(self, rows: Rows, extremes: Callable[[], Span]) -> None:
        """Count these rows too. `extremes` gives those of all rows so far."""
        if self.tally is None:
            return
        self.tally.add(rows)
        self._rows += len(rows.x)
        if self._rows > self._next_look or self.tally.n_kept > self._room:
            self._next_look = _GROWTH_BETWEEN_LOOKS * self._rows
            self.tally = self._narrowed(self.tally, extremes())

    def _narrowed(self, tally: Tally, extremes: Span) -> Tally | None:
        if self._scope.n_groups is not None:
            return None
        ranks = tally.ranks(extremes)
        if not locate(ranks, self._settings).known:
            return None
        self._location = locate(ranks, self._settings, margin=_MARGIN, within=self._location)
        narrowed = tally.narrowed(Cells.around(self._location))
        return narrowed if narrowed and narrowed.n_kept <= self._room * 3 // 4 else None
