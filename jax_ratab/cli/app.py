"""The `ratab` command's entry point."""

import typer

from jax_ratab.cli.demo import demo
from jax_ratab.cli.fit import fit
from jax_ratab.cli.mistakes import reporting_mistakes
from jax_ratab.cli.predict import predict

app = typer.Typer(
    help="Learn from a table: soften its outliers, pre-train on its rows, fine-tune, and predict.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(reporting_mistakes(fit))
app.command()(reporting_mistakes(predict))
app.command()(demo)
