import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import jax_ratab
import polars_aepc
from jax_ratab.cli.app import app as ratab
from polars_aepc.cli.app import app as aepc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(blocks(page, "python"), page.name, "exec"), {})
    for name, *arguments in map(str.split, blocks(page, "sh").splitlines()):
        result = CliRunner().invoke({"aepc": aepc, "ratab": ratab}[name], arguments)
        assert (result.exit_code, Path(arguments[-1]).exists()) == (0, True), result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_tables_are_those_of_the_results_files():
    subprocess.run([sys.executable, ROOT / "benchmarks/accuracy/pages.py", "--check"], check=True)


@pytest.mark.parametrize("package", [polars_aepc, jax_ratab], ids=lambda p: p.__name__)
def test_every_public_name_has_a_docstring(package):
    things = {name: getattr(package, name) for name in package.__all__}
    for name, kind in list(things.items()):
        members = vars(kind).items() if inspect.isclass(kind) else []
        things |= {f"{name}.{n}": m for n, m in members if inspect.isfunction(m) and n[0] != "_"}
    assert [name for name, thing in things.items() if callable(thing) and not thing.__doc__] == []
