import numpy as np
import polars as pl
import pytest

from jax_ratab.encoding.folds import MOST_HELD_OUT, Split
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import ClassTarget, NumericTarget
from polars_aepc import InputError


def folds(classes=None, key=None, n=None, fraction=0.2, n_folds=5, split_by=None, seed=0):
    n = n or len(key if classes is None else classes)
    X, roles = pl.DataFrame({"x": np.arange(n)}), {split_by: key} if split_by else {}
    if classes is None:
        table = TrainingTable(X, np.ones(n), NumericTarget, **roles)
        target = NumericTarget.fit(table.labelled.labels, table.counts)
    else:
        table = TrainingTable(X, classes, ClassTarget, **roles)
        target = ClassTarget.fit(table.counts, None)
    return Split(table, target, ["x"], fraction, n_folds, seed).folds(table.labelled)


@pytest.mark.parametrize(
    ("fraction", "n_folds", "each"), [(0.2, 5, 120), (0.2, 10, 60), (0.2, 2, 120), (0.15, 1, 90)]
)
def test_a_fold_is_the_fraction_unless_there_are_too_many(fraction, n_folds, each):
    found = folds(n=600, fraction=fraction, n_folds=n_folds)
    assert np.bincount(found[found >= 0]) == pytest.approx([each] * n_folds, abs=1)


def test_a_large_table_holds_out_only_what_validation_needs():
    assert (folds(n=500_000) >= 0).sum() == pytest.approx(MOST_HELD_OUT, abs=5)


def test_the_seed_fixes_the_folds():
    first, again, other = (folds(n=100, seed=seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_each_fold_has_its_share_of_every_class_and_a_lone_row_is_never_held_out():
    classes = np.repeat([0, 1, 2], [190, 10, 1])
    found = folds(classes)
    assert np.bincount(found[classes == 1]).tolist() == [2] * 5
    assert found[-1] == -1


def test_groups_stay_together_and_those_with_a_rare_class_are_spread():
    groups = np.repeat(np.arange(50), 4)
    classes = np.zeros(200, int)
    classes[[0, 5, 10, 15, 16]] = 1
    found = folds(classes, groups / 50, split_by="groups")
    assert (found.reshape(50, 4) == found[::4, None]).all()
    assert sorted(found[classes == 1]) == [0, 1, 2, 3, 4]


def test_a_group_that_is_most_of_the_table_is_trained_on_by_all():
    groups = np.append(np.zeros(80), np.arange(1, 21))
    assert ((folds(key=groups, split_by="groups") == -1) == (groups == 0)).all()


def test_the_latest_rows_are_held_out_with_their_ties():
    days = np.random.default_rng(0).permutation(np.append(np.arange(90) // 9, [-np.inf] * 5))
    assert (folds(key=days, split_by="time") == np.where(days >= 8, 0, -1)).all()


@pytest.mark.parametrize("split_by", ["groups", "time"])
def test_one_group_or_time_is_an_error(split_by):
    with pytest.raises(InputError, match=f"same {split_by}"):
        folds(key=np.ones(100), split_by=split_by)


class TestEqualRows:
    def share_split(self, X, y, columns=None):
        """The share of the sets of equal rows that are in more than one fold."""
        table, columns = TrainingTable(X, y, NumericTarget), columns or X.collect_schema().names()
        target = NumericTarget.fit(table.labelled.labels, table.counts)
        split = Split(table, target, columns, 0.2, 5, seed=0)
        found = np.concatenate([split.folds(rows) for rows in table])
        sets = X.lazy().with_columns(fold=pl.Series(found)).group_by(columns)
        return (sets.agg(pl.col("fold").n_unique()).collect()["fold"] > 1).mean()

    @pytest.mark.parametrize("lazy", [False, True])
    def test_copies_stay_together_whatever_their_unused_keys(self, limit_memory, lazy):
        limit_memory(rows_in_a_sample=2000, bytes_shuffled_at_once=20_000)
        cells = np.random.default_rng(0).normal(size=(1000, 3))[np.arange(3000) % 1000]
        X = pl.DataFrame(cells[:, :2], ["a", "b"]).with_row_index("id")
        assert self.share_split(X.lazy() if lazy else X, cells[:, 2], ["a", "b"]) == 0

    def test_rows_that_a_few_categories_make_equal_are_spread(self):
        cells = np.random.default_rng(0).integers(8, size=(2000, 3))
        assert self.share_split(pl.DataFrame(cells), cells.sum(axis=1)) > 0.7

    def test_so_are_repeated_visits_whose_labels_differ(self):
        rng = np.random.default_rng(0)
        X = pl.DataFrame(rng.normal(size=(500, 3))[np.arange(2000) % 500])
        assert self.share_split(X, rng.random(2000) < 0.05) > 0.9
