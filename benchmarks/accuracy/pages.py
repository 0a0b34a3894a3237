"""Write the docs' tables of accuracy from the results files.

    python benchmarks/accuracy/pages.py

A table goes under the comment that has its name, such as `<!-- table: aepc methods -->`.
"""

import argparse
import re
import sys
from pathlib import Path

import aepc_findings
import estimator_findings
import messy_findings
import ratab_findings
from ledger import RESULTS

_PLACE = re.compile(r"(<!-- table: (.+) -->\n)(\|.*\n)*")


def markdown(table: list[list[str]]) -> str:
    """The first row is the header."""
    header, *body = (f"| {' | '.join(row)} |\n" for row in table)
    return "".join([header, "|---" * len(table[0]) + "|\n", *body])


def main() -> None:
    """Rewrite the pages whose tables are out of date."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if one is out of date")
    check = parser.parse_args().check
    tables = {}
    for findings in (aepc_findings, estimator_findings, messy_findings, ratab_findings):
        tables |= findings.tables(RESULTS)
    for page in sorted((RESULTS.parents[1] / "docs").glob("*.md")):
        _update(page, tables, check=check)


def _update(page: Path, tables: dict[str, list[list[str]]], *, check: bool) -> None:
    old = page.read_text(encoding="utf-8")
    new = _PLACE.sub(lambda place: place[1] + markdown(tables[place[2]]), old)
    if new != old and check:
        sys.exit(f"The tables in {page.name} differ from the results files.")
    if new != old:
        page.write_text(new, encoding="utf-8")


if __name__ == "__main__":
    main()
