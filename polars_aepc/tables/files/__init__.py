"""Reading and writing table files, for Python and for the commands."""

from polars_aepc.tables.files.formats import format_of
from polars_aepc.tables.files.grids.text_columns import TextType, type_text
from polars_aepc.tables.files.locations.find import Paths, TableFile, as_locations, find_files
from polars_aepc.tables.files.locations.urls import is_url
from polars_aepc.tables.files.options import DateOrder, DecimalMark, ReadOptions, ScanOptions
from polars_aepc.tables.files.output import Output
from polars_aepc.tables.files.read import read_file, read_files, scan
from polars_aepc.tables.files.saving.atomic import exiting_on_signals, replacing, write_text
from polars_aepc.tables.files.saving.destination import prepare_folder, prepare_output
from polars_aepc.tables.files.saving.documents import check_format, to_json
from polars_aepc.tables.files.saving.mirror import Mirror
from polars_aepc.tables.files.table import Table, combine, stack
from polars_aepc.tables.files.write import write_table
from polars_aepc.tables.files.zips import PathOrFile, open_zip, read_entry
