"""What the `aepc` and `ratab` commands share: options, output checks, printing and errors."""

from polars_aepc.shell.app import command_line
from polars_aepc.shell.drift import Strict, report_drift
from polars_aepc.shell.inputs import Inputs
from polars_aepc.shell.options import (
    FileOptions,
    Names,
    column_names,
    column_option,
    columns_option,
    output_option,
    possible_names,
    setting_option,
    title_of,
)
from polars_aepc.shell.outputs import local_path
from polars_aepc.shell.printing import print_json, print_left_out, print_notices, print_table
