"""How much a fit holds at once, and the limits that keep that bounded."""

from dataclasses import dataclass

import polars as pl

from polars_aepc.streaming.sources import Batching
from polars_aepc.tables import InputError

MOST_GROUPS = 100_000
MOST_CLASSES = 10_000
MOST_GROUPS_TIMES_CLASSES = 2_000_000


@dataclass(frozen=True)
class Budget:
    """Sizes that trade memory for passes. No result depends on them.

    Attributes:
        values: About how many values are held, over all the columns that are read together.
        per_column: The least and the most of those that one column gets.
        per_group: How many a column needs for each group, to finish in a few passes.
        batch_rows: The most rows that one thread takes at once, so that they stay in its cache.
    """

    values: int = 1 << 22
    per_column: tuple[int, int] = (1 << 16, 1 << 20)
    per_group: int = 160
    batch_rows: int = 1 << 17

    def columns_at_once(self, n_groups: int, n_classes: int) -> int:
        """How many columns share a pass."""
        needed = max(self.per_column[0], n_groups * self.per_group, n_groups * n_classes)
        return max(self.values // needed, 1)

    def room(self, n_columns: int, n_groups: int) -> int:
        """How many values one of the columns in a pass may hold."""
        return min(self.values // n_columns, max(self.per_column[1], n_groups * self.per_group))

    def batching(self, n_columns: int, n_groups: int) -> Batching:
        """Threads pay where counting, not reading, is most of the work, or cores are to spare.

        They take turns at the interpreter's lock between NumPy calls, so they get longer batches.
        """
        if n_groups == 1 and pl.thread_pool_size() <= 2:
            return Batching(self.batch_rows, threaded=False)
        longer = min(self.values // n_columns, 4 * self.batch_rows)
        return Batching(max(longer, self.batch_rows), threaded=True)


def check_limits(n_groups: int, n_classes: int) -> None:
    """Refuse groups or classes too many for bounded memory."""
    if n_groups > MOST_GROUPS:
        raise InputError(
            f"`by` makes more than {MOST_GROUPS:,} groups, which is the limit. Use a coarser key, "
            "or pl.col(...).aepc.fit in a group_by, which holds the rows in memory."
        )
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"The target has more than {MOST_CLASSES:,} classes, which is the limit. If it holds "
            "numbers, cast it."
        )
    if n_groups * n_classes > MOST_GROUPS_TIMES_CLASSES:
        raise InputError(
            f"{n_groups:,} groups times {n_classes:,} classes is over the limit of "
            f"{MOST_GROUPS_TIMES_CLASSES:,}. Use fewer of either."
        )
