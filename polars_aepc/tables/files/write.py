"""Writing a table back, with some columns changed or added and the rest as they came."""

from polars_aepc.display import counted
from polars_aepc.tables.files.formats import format_of
from polars_aepc.tables.files.output import Output
from polars_aepc.tables.files.saving.atomic import replacing


def write_table(output: Output) -> list[str]:
    """Stream the rows to a file in the format of its extension, or leave what was there.

    It returns notices for the user. Each writer is imported on first use, to keep start-up quick.
    """
    # A mirrored file keeps its name, which may be one such as `000000_0`.
    kind = format_of(output.path.name) or output.table.parts[0].format
    n_formulas = 0
    with replacing(output.path) as draft:
        if kind == "csv":
            from polars_aepc.tables.files.csv.writer import write_csv

            n_formulas = write_csv(output, draft)
        elif kind == "ndjson":
            from polars_aepc.tables.files.ndjson import write_ndjson

            write_ndjson(output, draft)
        elif kind == "xlsx":
            from polars_aepc.tables.files.xlsx.writer import write_xlsx

            write_xlsx(output, draft)
        else:
            from polars_aepc.tables.files.arrow.writer import write_arrow

            write_arrow(output, draft, is_parquet=kind == "parquet")
    notice = (
        f"Put a ' before {counted(n_formulas, 'cell')} of {output.path} that a spreadsheet would "
        "take for formulas"
    )
    return [notice] if n_formulas else []
