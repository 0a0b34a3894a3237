"""How much a fit holds at once, and the limits that keep that bounded."""

from dataclasses import dataclass

from polars_aepc.tables import InputError

MOST_GROUPS = 100_000
MOST_CLASSES = 10_000
MOST_GROUPS_TIMES_CLASSES = 2_000_000


@dataclass(frozen=True)
class Budget:
    """Sizes that trade memory for passes. No result depends on them.

    Attributes:
        sorted_values: About how many values are sorted in memory at once.
        searched_values: How many the searches of a block of long columns may hold together.
        columns: How many long columns make a block.
        batch_rows: The most rows that are taken at once, so that a column stays in the cache.
        task_values: About how many values a worker sets aside on its disk, for a fit in groups.
    """

    sorted_values: int = 1 << 22
    searched_values: int = 1 << 23
    columns: int = 64
    batch_rows: int = 1 << 17
    task_values: int = 1 << 30

    def columns_at_once(self, rows: int | None) -> int:
        """How many columns share a pass: if they are short, as many as can be held."""
        if rows and rows <= self.rows_to_hold(1):
            return 4 * self.sorted_values // rows
        return self.columns

    def rows_to_hold(self, n_columns: int) -> int:
        """Up to so many rows, holding these columns and sorting them is quicker than a search."""
        return 4 * self.sorted_values // max(n_columns, 32)

    def room(self, n_columns: int) -> int:
        """How many values one column's search may hold."""
        return self.searched_values // max(n_columns, 8)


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
