"""Tables in memory, for both packages: errors, columns, other libraries' frames and samples."""

from polars_aepc.tables import parsers, roles
from polars_aepc.tables.columns import (
    as_float64,
    as_floats,
    by_name,
    family_of,
    is_text,
    require,
    require_numbers,
    safely_named,
    unnamed,
    unused_name,
)
from polars_aepc.tables.errors import (
    ColumnError,
    InputError,
    ModelFileError,
    ParameterError,
    SourceChangedError,
    TableFileError,
)
from polars_aepc.tables.inputs import (
    TableLike,
    as_frame,
    as_target,
    check_row_count,
    has_names,
    is_frame,
    keep_categories,
)
from polars_aepc.tables.parsers import MISSING, Reader
from polars_aepc.tables.roles import AN_INDEX, ColumnProfile, named_like_an_index
from polars_aepc.tables.sampling import ReservoirSample, pieces
