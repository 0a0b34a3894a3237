import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pytest

from polars_aepc.tables import as_frame, is_frame

FRAME = pl.DataFrame({"x": [1.5, None], "^name$": ["a", "b"]})


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        lambda frame: frame.to_arrow().to_batches()[0],
        lambda frame: duckdb.from_arrow(frame.to_arrow()),
    ],
)
def test_another_librarys_frame(convert):
    assert is_frame(convert(FRAME))
    assert as_frame(convert(FRAME)).to_dicts() == FRAME.to_dicts()


@pytest.mark.parametrize("table", [FRAME.to_numpy(), pd.Series([1]), FRAME.to_dict(), [[1]]])
def test_what_is_no_frame(table):
    assert not is_frame(table)


def test_importing_the_package_loads_no_other_frame_library():
    code = "import sys, polars_aepc; assert not {'narwhals', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
