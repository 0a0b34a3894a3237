"""A command's input files."""

from dataclasses import replace
from pathlib import Path

from polars_aepc.shell.options import FileOptions, column_names
from polars_aepc.tables import files


class Inputs:
    """The files that a command's arguments name, found but not yet read.

    Attributes:
        local: The local files and folders, which no output may replace or lie in.
    """

    def __init__(self, options: FileOptions, reading: files.ReadOptions) -> None:
        self._text, self.reading = options.text, reading
        self.named = files.as_locations(options.files, reading)
        self.files = files.find_files(options.files, reading)
        found = [*self.named, *(file.location for file in self.files)]
        self.local = [location for location in found if isinstance(location, Path)]

    def read(self, *, trusts_first_rows: bool = False) -> files.Table:
        """The files as one table, which must have the columns that `--text` names."""
        reading = replace(self.reading, trusts_first_rows=trusts_first_rows)
        table = files.read_files(self.files, reading, progress=True)
        column_names(self._text, table.values.collect_schema(), table.source)
        return table
