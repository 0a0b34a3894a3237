"""Errors that a caller's input causes. Each message says what was found and what to do."""


class InputError(ValueError):
    """A mistake in the data, files or settings given; the commands print it as one line."""


class ColumnError(InputError):
    """A column is missing, or holds values that cannot be used as asked."""


class ParameterError(InputError):
    """Settings or fitted parameters do not suit the call."""


class TableFileError(InputError):
    """A table file cannot be read or written as it stands."""
