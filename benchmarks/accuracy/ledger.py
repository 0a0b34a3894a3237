"""A results file that a run adds to as it goes, so that the same command again resumes it."""

import argparse
import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parents[1] / "results"

Row = Mapping[str, Any]


class Ledger:
    """A CSV file whose `keys` say which piece of work each row comes from."""

    def __init__(self, path: Path, keys: Sequence[str], values: Sequence[str]) -> None:
        self._path, self._keys, self._fields = path, keys, [*keys, *values]
        if not path.exists():
            path.write_text(",".join(self._fields) + "\n", encoding="utf-8")
        with path.open(encoding="utf-8", newline="") as file:
            self._done = {tuple(row[name] for name in keys) for row in csv.DictReader(file)}

    def lacks(self, *key: object) -> bool:
        """Whether this piece of work is still to be done."""
        return tuple(map(str, key)) not in self._done

    def add(self, key: Sequence[object], rows: Iterable[Row]) -> None:
        """Keep all the rows of one piece of work, with five digits of each figure."""
        lines = [
            dict(zip(self._keys, key, strict=True))
            | {name: f"{x:.5g}" if isinstance(x, float) else x for name, x in row.items()}
            for row in rows
        ]
        with self._path.open("a", encoding="utf-8", newline="") as file:
            csv.DictWriter(file, self._fields, lineterminator="\n").writerows(lines)
        self._done.add(tuple(map(str, key)))
        print(self._path.stem, *key, flush=True)


def command_line(description: str | None, studies: Iterable[str]) -> argparse.ArgumentParser:
    """The options that every study takes."""
    parser, names = argparse.ArgumentParser(description=description), list(studies)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--results", type=Path, default=RESULTS, help="a folder to keep them in")
    parser.add_argument("--studies", nargs="*", choices=names, default=names)
    return parser
