"""Progress bars, and numbers as text, for both packages."""

from polars_aepc.display.progress import RowCounter, Update, progress_bar, quiet
from polars_aepc.display.wording import counted, figure, share
