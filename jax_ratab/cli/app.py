"""The `ratab` command's entry point."""

from jax_ratab.cli.cache import keep_compiled_code
from jax_ratab.cli.check import check
from jax_ratab.cli.demo import demo
from jax_ratab.cli.evaluate import evaluate
from jax_ratab.cli.export import export
from jax_ratab.cli.fit import fit
from jax_ratab.cli.predict import embed, predict
from jax_ratab.training import DivergenceError
from polars_aepc.shell import command_line

app = command_line(
    """Learn from a table: soften its outliers, pre-train on its rows, fine-tune, and predict.

    \b
    Examples:
      ratab demo
      ratab fit wine.csv --target quality -o wine.ratab --report wine.html
      ratab evaluate test.csv --model wine.ratab
      ratab predict new.csv --model wine.ratab -o predictions.csv
    """,
    [fit, evaluate, predict, check, export, embed, demo],
    mistakes=(DivergenceError,),
)


def main() -> None:
    """Run the command in a process of its own."""
    keep_compiled_code()
    app()
