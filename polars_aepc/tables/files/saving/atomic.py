"""Writing a file so that a failure or an interrupt loses nothing."""

import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from polars_aepc.tables import InputError

_DRAFT_PREFIX = ".partial-"
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends without error."""
    with _draft_of(path) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            # It keeps the old file's permissions, unless the umask would give fewer readers.
            draft.chmod(path.stat().st_mode & ~closed_to(draft.stat().st_mode))
        draft.replace(path.resolve())


def write_text(path: Path, text: str, errors: str = "replace") -> None:
    """Write a UTF-8 file whole, or leave what was at `path`."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors=errors)


def check_writable(path: Path) -> None:
    """Raise what `replacing` would, and leave nothing behind."""
    with _draft_of(path) as draft:
        draft.touch()


def closed_to(mode: int) -> int:
    """The permission bits of the group and of others, for each of them that may not read.

    >>> oct(closed_to(0o640))
    '0o7'
    """
    return (0 if mode & 0o040 else 0o070) | (0 if mode & 0o004 else 0o007)


def remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts of killed processes. A running process holds its draft's lock."""
    from filelock import FileLock, Timeout

    for draft in {path.with_suffix("") for path in folder.glob(f"{_DRAFT_PREFIX}*")}:
        with suppress(Timeout, PermissionError), FileLock(_lock_of(draft), blocking=False):
            _remove(draft)


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise `SystemExit`, so that temporary files are removed.

    Polars lets no handler run until a query has ended, so use this only where there are such files.
    """

    def stop(number: int, frame: object) -> NoReturn:
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _STOP_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """A path of the same name in a private folder beside it, which is removed afterwards."""
    # Imported here: most programs that import this package never save a file.
    from filelock import FileLock

    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it exists and is not a file.")
    folder = path.resolve().with_name(_DRAFT_PREFIX + uuid.uuid4().hex)
    with exiting_on_signals():
        try:
            # This fails at once where nothing can be created, while a lock would keep trying.
            folder.mkdir(mode=0o700)
            with FileLock(_lock_of(folder)):
                # Until it was locked, another run could take the folder for an abandoned one.
                folder.mkdir(mode=0o700, exist_ok=True)
                yield folder / path.name
        except OSError as error:
            raise OSError(f"Cannot write {path}: {error.strerror or error}") from error
        finally:
            _remove(folder)


def _lock_of(draft: Path) -> Path:
    return draft.with_suffix(".lock")


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        _lock_of(draft).unlink()
