"""An output folder with a file for each input file, which remembers those that are done."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from polars_aepc.errors import InputError
from polars_aepc.files.atomic import DRAFT_PREFIX, check_destinations
from polars_aepc.files.find import TableFile, tables_in

_RECEIPTS = ".aepc-done"


class Mirror:
    """Each file that is done leaves a receipt, which is empty: Polars would read one that was not.

    A receipt is named after the job, and the size and time of both the input and the output. If any
    of them changes, the file is done again.

    Args:
        job: Everything else that the outputs depend on.
        inputs: All that was named as an input.
    """

    def __init__(
        self, folder: Path, files: Sequence[TableFile], job: bytes, inputs: Sequence[Path]
    ) -> None:
        self._folder, self._job = folder, hashlib.sha256(job)
        self._inputs = {file.path: _stamp(file.path) for file in files}
        if folder.exists() and not folder.is_dir():
            raise InputError(f"Cannot write into {folder}: it exists and is not a folder.")
        outputs = [self.output(file) for file in files]
        check_destinations([folder, *outputs], [*inputs, *self._inputs])
        if folder.exists() and any(path.is_dir() for path in inputs):
            for stranger in sorted(set(tables_in(folder)) - set(outputs)):
                raise InputError(
                    f"{stranger} has no input, and would be read with the new files as if it had. "
                    "Remove it, or choose another folder."
                )
        (folder / _RECEIPTS).mkdir(parents=True, exist_ok=True)
        # A run that was killed could not clear up.
        for draft in [d for p in {o.parent for o in outputs} for d in p.glob(f"{DRAFT_PREFIX}*")]:
            shutil.rmtree(draft)

    def output(self, file: TableFile) -> Path:
        """Where the file's rows go."""
        return self._folder / file.relative

    def is_done(self, file: TableFile) -> bool:
        """Whether its output is there, as this job wrote it from this input."""
        return self.output(file).is_file() and self._receipt(file).exists()

    def mark_done(self, file: TableFile) -> None:
        """Call this once its output is in place."""
        self._receipt(file).touch()

    def _receipt(self, file: TableFile) -> Path:
        facts = (file.relative.parts, self._inputs[file.path], _stamp(self.output(file)))
        digest = self._job.copy()
        digest.update(ascii(facts).encode())
        return self._folder / _RECEIPTS / digest.hexdigest()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
