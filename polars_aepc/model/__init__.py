"""The fitted `Model`, with its file, its group keys and its check for drift."""

from polars_aepc.model.drift import LEAST_BODY_SHIFT, LEAST_SHIFT, Comparison
from polars_aepc.model.keys import Keys, key_column
from polars_aepc.model.model import Model, load
from polars_aepc.model.model_file import BODY, SCHEMA, Contents
