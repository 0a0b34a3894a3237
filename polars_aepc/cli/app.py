"""The `aepc` command's entry point."""

from polars_aepc.cli.apply import apply
from polars_aepc.cli.check import check
from polars_aepc.cli.fit import fit
from polars_aepc.cli.report import report
from polars_aepc.shell import command_line

app = command_line(
    """Soften a table's outliers without flattening them.

    \b
    Examples:
      aepc report wine.csv --target quality -o wine.html
      aepc fit wine.csv --target quality -o wine.json
      aepc apply new.csv --model wine.json -o softened.csv
    """,
    [fit, apply, check, report],
)
