"""An output folder with a file for each input file, which remembers those that are done."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from polars_aepc.tables import InputError
from polars_aepc.tables.files.locations.find import TableFile, stamp
from polars_aepc.tables.files.locations.folders import tables_in
from polars_aepc.tables.files.saving.atomic import check_writable, remove_abandoned_drafts
from polars_aepc.tables.files.saving.destination import check_clear_of_inputs, restrict_umask

_RECEIPTS = ".aepc-done"


class Mirror:
    """Each finished file leaves two marker files, which are empty so that Polars skips them.

    One is named after the output's path, and shows that we may replace the file there. The
    other is named after the job and the stamps of both the input and the output, so that the file
    is done again if any of those changes.

    Args:
        job: Everything else that the outputs depend on.
        inputs: The local files and folders that the outputs must keep clear of.
        is_whole_folder: Whether the files are all of a folder, so that no other may be among them.
    """

    def __init__(
        self,
        folder: Path,
        files: Sequence[TableFile],
        job: bytes,
        inputs: Sequence[Path],
        *,
        is_whole_folder: bool,
    ) -> None:
        restrict_umask(inputs, folder)
        self._folder, self._job = folder, hashlib.sha256(job)
        if folder.exists() and not folder.is_dir():
            raise InputError(f"Cannot write into {folder}: it exists and is not a folder.")
        outputs = {self.output(file): file for file in files}
        if len(outputs) < len(files):
            raise InputError(f"Two of the inputs would have the same name in {folder}.")
        check_clear_of_inputs([folder, *outputs], inputs)
        for output, file in outputs.items():
            if output.exists() and not (self._ownership(file).exists() or self.is_done(file)):
                raise InputError(
                    f"Cannot write {output}: it exists, and this command did not write it. "
                    "Remove it, or choose another folder."
                )
        for other in tables_in(folder) if is_whole_folder and folder.exists() else []:
            if other not in outputs:
                raise InputError(
                    f"{other} has no input, and would be read with the new files as if it had. "
                    "Remove it, or choose another folder."
                )
        (folder / _RECEIPTS).mkdir(parents=True, exist_ok=True)
        for parent, output in {o.parent: o for o in outputs if o.parent.exists()}.items():
            check_writable(output)
            remove_abandoned_drafts(parent)

    def output(self, file: TableFile) -> Path:
        """Where the file's rows go. Those of a Delta table go into one Parquet file."""
        path = self._folder / file.relative
        return path.with_name(f"{path.name}.parquet") if file.location.is_dir() else path

    def is_done(self, file: TableFile) -> bool:
        """Whether its output is there, as this job wrote it from this input."""
        return self.output(file).is_file() and self._completion(file).exists()

    def mark_done(self, file: TableFile) -> None:
        """Call this once its output is in place."""
        self._ownership(file).touch()
        self._completion(file).touch()

    def _ownership(self, file: TableFile) -> Path:
        digest = hashlib.sha256(ascii(file.relative.parts).encode())
        return self._folder / _RECEIPTS / digest.hexdigest()

    def _completion(self, file: TableFile) -> Path:
        facts = (file.relative.parts, file.stamp, stamp(self.output(file)))
        digest = self._job.copy()
        digest.update(ascii(facts).encode())
        return self._folder / _RECEIPTS / digest.hexdigest()
