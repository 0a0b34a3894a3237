"""Errors that a caller's input causes. Each message says what was found and what to do."""


class InputError(ValueError):
    """A mistake in the data, files or settings given; the commands print it as one line."""


class ColumnError(InputError):
    """A column is missing, or holds values that cannot be used as asked."""


class ParameterError(InputError):
    """Settings or fitted parameters do not suit the call."""


class SourceChangedError(InputError):
    """A source gave different rows on two passes of one fit."""

    @classmethod
    def of(cls, difference: str) -> "SourceChangedError":
        """The error for a later pass that found this `difference`."""
        return cls(
            f"The source changed while it was being fitted: a later pass found {difference}. If it "
            "is being written to, or its query is not repeatable, sink it to a file and fit that."
        )


class ModelFileError(InputError):
    """A file is not a saved model, is damaged, or comes from a newer release."""


class TableFileError(InputError):
    """A table file cannot be read or written as it stands."""
