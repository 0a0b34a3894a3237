"""What each addition to RaTab is worth: the defaults with one of them turned off.

    python benchmarks/accuracy/ablate.py --data DIR

It learns from `train` and scores `val`, and resumes as `run.py` does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

from contenders import Predict, ratab
from ledger import command_line
from problems import Problem, problems, seeded
from record import record

from jax_ratab import PUBLISHED
from jax_ratab.blending import shares
from jax_ratab.estimators import recipe
from jax_ratab.estimators.effort import Variant
from polars_aepc import Settings

TABLES = [
    *("wine_white", "cpu_act", "concrete", "insurance"),
    *("churn_modelling", "phoneme", "satimage", "segment"),
]
TRANSFORMER_TABLES = ["california", "concrete", "churn_modelling", "phoneme"]
Fit = Callable[[Problem], Predict]


def patched(module: Any, name: str, value: Any) -> Fit:
    """The defaults without an addition that no parameter turns off."""
    return patch.object(module, name, value)(partial(ratab))


def changed(**parameters: Any) -> dict[str, Fit]:
    """The defaults with each of these parameters in turn."""
    return {f"{name}={x!r}": partial(ratab, **{name: x}) for name, x in parameters.items()}


def plain_transformer(problem: Problem, **parameters: Any) -> Predict:
    """With the MLP's rates and no ramps, and with over twice the steps."""
    steps = max(round(18 * len(problem.train.y) ** 0.5), 500)
    plain = {"dropout": 0.05, "n_bins": 0, "pretrain_steps": 600, "finetune_steps": steps}
    with patch.object(recipe, "_TRANSFORMER_RATE", 1):
        return ratab(problem, **plain, **parameters)


ALL_LABELS: dict[str, Fit] = {
    "defaults": ratab,
    "members all alike": patched(recipe, "variants", lambda **_: (Variant(),) * 3),
    "equal shares": patched(shares, "_ROUNDS", 0),
    **changed(augmentation=None, n_members=1, n_bins=0, gates=False, optimizer="adamw"),
    **changed(activation="relu", calibrate=False),
    "least-squares α": partial(ratab, preprocessing=Settings(alpha_rule="least_squares")),
    "PUBLISHED": partial(ratab, **PUBLISHED, calibrate=False),
}
FEW_LABELS: dict[str, Fit] = {
    "defaults": ratab,
    "no Gaussian process": patched(recipe, "heads", lambda *_: {}),
    **changed(folds=False, noise=0),
}
TRANSFORMERS: dict[str, Fit] = {
    f"{encoder} {name}": partial(fit, encoder=encoder, n_members=1)
    for encoder in ("ft_transformer", "t2g_former")
    for name, fit in {"own": ratab, "plain": plain_transformer}.items()
}
STUDIES = {
    "all": (TABLES, ALL_LABELS),
    "few": (TABLES, FEW_LABELS),
    "transformers": (TRANSFORMER_TABLES, TRANSFORMERS),
}


def main() -> None:
    """Run what the results file lacks."""
    parser = command_line(__doc__, STUDIES)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--changes", nargs="*", help="the names of those to run; all by default")
    options = parser.parse_args()
    for study in options.studies:
        names, contenders = STUDIES[study]
        if options.changes:
            contenders = {
                n: contenders[n] for n in ["defaults", *options.changes] if n in contenders
            }
        tables = problems(options.data, study, options.tables or names, tuning=True)
        first_draws = (problem for problem in seeded(tables) if problem.draw == 0)
        record(options.results / "ablation.csv", first_draws, contenders, cold=False)


if __name__ == "__main__":
    main()
