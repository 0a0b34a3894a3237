"""The exact statistics of a column that is too long to sort."""

from polars_aepc.streaming.search.column import Request, Search, Summary, add_arrays, finish
