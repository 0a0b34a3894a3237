"""What the `aepc` and `ratab` commands share: options, output checks, printing and errors."""

from polars_aepc.shell.app import command_line
from polars_aepc.shell.options import (
    AsJson,
    FileOptions,
    Files,
    Names,
    column_names,
    output_option,
    possible_names,
    title_of,
)
from polars_aepc.shell.outputs import local_path, prepare_output
from polars_aepc.shell.printing import print_json, print_left_out, print_notices, print_table
