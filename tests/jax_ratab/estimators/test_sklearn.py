from unittest import SkipTest

import joblib
import numpy as np
import pytest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from jax_ratab import RaTabClassifier, RaTabEmbedder, RaTabRegressor

# The checks use tables of many shapes, and each is compiled for: these networks compile quickest.
PLAIN = {"augmentation": None, "width": 16, "n_bins": 0, "gates": False, "batch_size": 8}
SUPERVISED = PLAIN | {
    "n_members": 1,
    "optimizer": "adamw",
    "learning_rate": 0.02,
    "finetune_steps": 200,
}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row changes the batches and the folds, which weighting it does not."
    ),
    "check_dtype_object": "A column of mixed objects is a ColumnError, not NumPy's TypeError.",
}


@parametrize_with_checks(
    [RaTabClassifier(**SUPERVISED), RaTabRegressor(**SUPERVISED), RaTabEmbedder(**PLAIN)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    try:
        check(estimator)
    except SkipTest as reason:  # which pytest 9.0.0 takes for a failure
        pytest.skip(str(reason))


def test_pipeline_cross_validation_importance_and_joblib(normal, tmp_path):
    X = normal(300).to_pandas()
    pipeline = make_pipeline(StandardScaler(), RaTabRegressor(**SUPERVISED, random_state=0))
    assert (cross_val_score(pipeline, X, X.a, cv=2) > 0.9).all()
    joblib.dump(pipeline.fit(X, X.a), tmp_path / "m")
    loaded = joblib.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), pipeline.predict(X))
    importances = permutation_importance(loaded, X, X.a, random_state=0).importances_mean
    assert importances == pytest.approx([2, 0], abs=0.3)
