"""The tables and the plot of `aepc_study.py`, from its results files."""

from pathlib import Path

import polars as pl
from charts import chart
from ratios import Ratio, ratio, read

MODELS = {"linear": "linear", "neighbours": "10 neighbours", "mlp": "our MLP"}
TAILS = {"real": "as they are", "signal": "signal", "errors": "entry errors"}
BASE = "no clipping"

_PARAMETERS = {
    **{"lower_cap": "lower cap", "upper_cap": "upper cap"},
    **{"lower_alpha": "lower α", "upper_alpha": "upper α"},
    **{"lower_clip": "1%", "upper_clip": "99%"},
}
# The figures that the method's write-up prints. None is one that it does not.
_PRINTED_PARAMETERS = {
    "fixed acidity": (4.8, 9.6, None, None, 5.0, 9.2),
    "residual sugar": (0.8, 19.84725, None, 0.223661, 0.9, 18.863),
    "chlorides": (0.018685, 0.100725, None, None, 0.02, 0.157),
    "total sulfur dioxide": (32.37, 249.9725, None, 0.531410, 50, 243),
    "density": (0.988614, 1.000631, None, None, 0.9889, 1.00038),
}
_PRINTED_CORRELATIONS = {
    ("pearson", "chlorides"): (-0.216275, -0.233189, -0.249089),
    ("pearson", "total sulfur dioxide"): (-0.168759, -0.170613, -0.167668),
    ("spearman", "chlorides"): (-0.323436, -0.323453, -0.323436),
    ("spearman", "density"): (-0.342469, -0.342448, -0.342469),
}


def over(rows: pl.DataFrame, method: str, base: str = BASE, **where: str) -> Ratio:
    """One method's loss over another's."""
    return ratio(rows.filter(**where), pl.col(method) / pl.col(base), "split")


def tables(results: Path) -> dict[str, list[list[str]]]:
    """Each table by its name in the docs, with its header first."""
    rows, settings = (read(results / f"aepc_{name}.csv") for name in ("methods", "settings"))
    methods, real, cheap = rows.columns[5:], rows.filter(tails="real"), list(MODELS)[:2]
    cases = [(tails, model) for tails in ("signal", "errors") for model in cheap]
    published, *variants = settings.columns[4:]
    return _wine(read(results / "aepc_wine.csv")) | {
        "aepc methods": [
            ["loss over no clipping", *MODELS.values()],
            *([m, *(over(real, m, model=k).with_wins for k in MODELS)] for m in methods),
            *(
                [
                    f"{m}, over quantile clip",
                    *(over(real, m, methods[0], model=k).with_wins for k in MODELS),
                ]
                for m in methods[-2:]
            ),
        ],
        "aepc tails": [
            ["loss over no clipping", *(f"{TAILS[t]}: {MODELS[m]}" for t, m in cases)],
            *([m, *(str(over(rows, m, tails=t, model=k)) for t, k in cases)] for m in methods),
        ],
        "aepc settings": [
            ["loss over the published rule's", *(MODELS[model] for model in cheap)],
            *(
                [v, *(over(settings, v, published, model=k).with_wins for k in cheap)]
                for v in variants
            ),
        ],
    }


def plot(results: Path) -> None:
    """Each table's losses in front of the linear model, with their spread over the splits."""
    rows = read(results / "aepc_methods.csv").filter(model="linear")
    names = rows["table"].unique().to_list()
    names.sort(key=lambda name: (-over(rows, "least squares", tails="real", table=name).mean, name))
    with chart(results / "aepc.png", [[*TAILS]], (10, 6.5), sharey=True) as panels:
        for tails, panel in panels.items():
            panel.axvline(1, color="grey", linewidth=0.8)
            for i, method in enumerate(rows.columns[5:]):
                found = [over(rows, method, tails=tails, table=name) for name in names]
                means, spreads, _ = zip(*found, strict=True)
                places = [y + 0.27 - 0.18 * i for y in range(len(names))]
                panel.errorbar(means, places, xerr=spreads, fmt="o", ms=3, lw=0.7, label=method)
            panel.set(title=f"Tails: {TAILS[tails]}", xlabel="loss over no clipping")
            panel.set_yticks(range(len(names)), names)
        panels["real"].legend(loc="lower left")


def _wine(wine: pl.DataFrame) -> dict[str, list[list[str]]]:
    ours = {row["column"]: row for row in wine.to_dicts()}

    def cells(column: str, fields: list[str], printed: tuple[float | None, ...]) -> list[str]:
        pairs = zip((ours[column][field] for field in fields), printed, strict=True)
        return [
            f"{x}" if p is None else f"**{x}**" if x == p else f"{x}, not {p}" for x, p in pairs
        ]

    versions = ("raw", "clip", "aepc")
    return {
        "wine parameters": [
            ["column", *_PARAMETERS.values()],
            *([c, *cells(c, [*_PARAMETERS], p)] for c, p in _PRINTED_PARAMETERS.items()),
        ],
        "wine correlations": [
            ["correlation with quality", "raw", "quantile clip", "AEPC"],
            *(
                [f"{kind.title()}, {c}", *cells(c, [f"{kind}_{v}" for v in versions], p)]
                for (kind, c), p in _PRINTED_CORRELATIONS.items()
            ),
        ],
    }
