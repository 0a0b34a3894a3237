"""The tables and the plots of `ratab_study.py`, from its results files."""

from pathlib import Path
from typing import Any

import polars as pl
from charts import chart
from ratios import Ratio, ratio, read

VIEWS = ["ratab", "masking", "shuffling", "cutmix", "mixup"]
LABELS = ["50", "200", "500", "all"]

_NAMES = {"ratab": "RaTab", "cutmix": "CutMix", "none": "no pre-training", "catboost": "CatBoost"}
_ENCODERS = {"": "MLP", ", ft_transformer": "FT-Transformer", ", t2g_former": "T2G-Former"}
# The paper's accuracy or RMSE with an MLP alone, CatBoost, and RaTab on each of the three encoders.
_PAPER = {
    "churn_modelling": (0.858, 0.855, 0.881, 0.880, 0.888),
    "adult": (0.849, 0.869, 0.865, 0.868, 0.873),
    "credit_g": (0.680, 0.760, 0.820, 0.790, 0.790),
    "phoneme": (0.906, 0.904, 0.924, 0.898, 0.907),
    "gesture_phase": (0.586, 0.729, 0.694, 0.676, 0.753),
    "cpu_act": (2.925, 2.607, 2.772, 2.588, 2.489),
    "diamonds": (868, 850, 527, 499, 512),
    "house_16h": (31730, 43520, 27630, 29340, 28560),
}
_AS_IN_THE_PAPER = ["none", "catboost", *(f"ratab{suffix}" for suffix in _ENCODERS)]
_COLUMNS = {f"{n} labels: {s}": (n, s) for n in ("all", "200") for s in ("error", "loss")}


def over(rows: pl.DataFrame, recipe: str, base: str, labels: str, score: str = "error") -> Ratio:
    """One recipe's test score over another's, on the tables that both have."""
    own, other = (rows.filter(recipe=name, labels=labels, noise=0) for name in (recipe, base))
    both = own.join(other, on=["table", "seed"])
    return ratio(both, pl.col(f"test_{score}") / pl.col(f"test_{score}_right"), "seed")


def tables(results: Path) -> dict[str, list[list[str]]]:
    """Each table by its name in the docs, with its header first."""
    rows = read(results / "ratab_scores.csv")

    def compared(title: str, pairs: dict[str, tuple[str, str]]) -> list[list[str]]:
        cells = {n: [str(over(rows, *p, *c)) for c in _COLUMNS.values()] for n, p in pairs.items()}
        return [[title, *_COLUMNS], *([name, *own] for name, own in cells.items())]

    swept = sorted(name for name in rows["recipe"].unique() if "=" in name)
    encoders = {
        f"{name}, {_NAMES[start]}": (start + suffix, "none")
        for suffix, name in _ENCODERS.items()
        for start in ("none", "ratab")
        if start + suffix != "none"
    }
    return {
        "ratab paper": _beside_the_paper(rows.filter(labels="all", noise=0)),
        "ratab views": compared(
            "over no pre-training", {_NAMES.get(v, v): (v, "none") for v in [*VIEWS, "catboost"]}
        ),
        "ratab encoders": compared("over the MLP with no pre-training", encoders),
        "ratab sweeps": compared("over the published setting", {n: (n, "ratab") for n in swept}),
        "ratab longer": compared(
            "trained longer, over no pre-training",
            {
                _NAMES.get(n, n): (f"{n}, longer", "none, longer")
                for n in ("ratab", "dropout alone")
            },
        ),
        "ratab noise": _with_noise(rows.filter(labels="all")),
    }


def plot(results: Path) -> None:
    """The sweeps, the number of labels and the geometry in one picture, and t-SNE in another."""
    rows = read(results / "ratab_scores.csv")
    swept = rows.filter(pl.col("table").is_in(rows.filter(recipe="keep=1.0")["table"].implode()))
    with chart(results / "ratab.png", [["keep", "λ"], ["labels", "geometry"]], (9, 6)) as panels:
        for name, published in {"keep": 0.7, "λ": 0.5}.items():
            recipes = [r for r in rows["recipe"].unique() if r.startswith(f"{name}=")]
            values = {published: "ratab"} | {float(r.partition("=")[2]): r for r in recipes}
            for labels in ("all", "200"):
                found = {x: over(swept, values[x], "none", labels) for x in sorted(values)}
                _curve(panels[name], found, f"{labels} labels")
            panels[name].set(xlabel=name, title="Error over no pre-training, 4 tables")
        for recipe in ("ratab", "catboost"):
            _curve(
                panels["labels"], {n: over(rows, recipe, "none", n) for n in LABELS}, _NAMES[recipe]
            )
        panels["labels"].set(xlabel="labels", title="Error over no pre-training, 8 tables")
        _draw_geometry(panels["geometry"], read(results / "ratab_geometry.csv"))
        for name, panel in panels.items():
            panel.legend(**({"ncols": 3, "loc": "center"} if name == "geometry" else {}))

    points, recipes = read(results / "ratab_points.csv"), ["none", *VIEWS]
    with chart(results / "ratab_tsne.png", [recipes[:3], recipes[3:]], (9, 5.5)) as panels:
        for recipe, panel in panels.items():
            for _, own in sorted(
                points.filter(recipe=recipe).partition_by("class", as_dict=True).items()
            ):
                panel.scatter(own["x"], own["y"], s=7, linewidths=0)
            panel.set_title(_NAMES.get(recipe, recipe))
            panel.set_axis_off()


def _curve(panel: Any, ratios: dict[Any, Ratio], label: str) -> None:
    means, spreads, _ = zip(*ratios.values(), strict=True)
    panel.axhline(1, color="grey", linewidth=0.8)
    panel.errorbar(list(ratios), means, spreads, marker="o", ms=4, capsize=2, label=label)


def _draw_geometry(panel: Any, epochs: pl.DataFrame) -> None:
    for recipe in VIEWS:
        own = (
            epochs.filter(recipe=recipe)
            .group_by("step")
            .agg(pl.col("uniformity", "alignment").mean())
        )
        x, y = own.sort("step")[:, 1:]
        panel.plot(x, y, marker="o", markevery=[-1], label=_NAMES.get(recipe, recipe))
    panel.set(xlabel="uniformity", ylabel="alignment", title="gesture_phase, ending at the dot")


def _beside_the_paper(rows: pl.DataFrame) -> list[list[str]]:
    def cell(table: str, recipe: str, theirs: float) -> str:
        errors = rows.filter(table=table, recipe=recipe)["test_error"]
        scores, form = (1 - errors if theirs < 1 else errors), ",.0f" if theirs > 100 else ".3f"
        return f"{scores.mean():{form}} ± {scores.std():{form}} ({theirs:{form}})"

    header = [
        "ours (the paper's)",
        "MLP alone",
        "CatBoost",
        *(f"RaTab, {n}" for n in _ENCODERS.values()),
    ]
    return [header] + [
        [table, *(cell(table, *pair) for pair in zip(_AS_IN_THE_PAPER, theirs, strict=True))]
        for table, theirs in _PAPER.items()
    ]


def _with_noise(rows: pl.DataFrame) -> list[list[str]]:
    noisy = rows.filter(pl.col("noise") > 0)
    table = [["accuracy", "as it is", "with noise", "drop"]]
    for recipe in noisy["recipe"].unique(maintain_order=True):
        before = 1 - rows.filter(table=noisy["table"][0], recipe=recipe, noise=0)["test_error"]
        after = 1 - noisy.filter(recipe=recipe)["test_error"]
        cells = (f"{own.mean():.3f} ± {own.std():.3f}" for own in (before, after))
        table.append([_NAMES[recipe], *cells, f"{1 - after.mean() / before.mean():.0%}"])
    return table
