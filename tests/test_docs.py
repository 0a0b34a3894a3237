import ast
import inspect
import re
import subprocess
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

import jax_ratab
import polars_aepc
from jax_ratab.cli.app import app as ratab
from jax_ratab.estimators.effort import EFFORTS
from polars_aepc.cli.app import app as aepc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [*ROOT.glob("polars_aepc/**/*.py"), *ROOT.glob("jax_ratab/**/*.py")]


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The real default is slow without XLA's optimisations, and has a test of its own with them.
    monkeypatch.setitem(EFFORTS, "medium", EFFORTS["low"]._replace(pretrain_steps=20))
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


def has_docstring(thing):
    """Judged from the source: a dataclass or a named tuple makes up a `__doc__` if it has none."""
    source = textwrap.dedent(inspect.getsource(thing))
    return bool(ast.get_docstring(ast.parse(source).body[0]))


def test_a_made_up_docstring_does_not_count():
    @dataclass
    class Bare:
        field: int

    assert Bare.__doc__
    assert not has_docstring(Bare)


@pytest.mark.parametrize("package", [polars_aepc, jax_ratab], ids=lambda p: p.__name__)
def test_every_public_name_has_a_docstring(package):
    things = {name: getattr(package, name) for name in package.__all__}
    for name, kind in list(things.items()):
        members = vars(kind).items() if inspect.isclass(kind) else []
        things |= {f"{name}.{n}": m for n, m in members if inspect.isfunction(m) and n[0] != "_"}
    assert [n for n, thing in things.items() if callable(thing) and not has_docstring(thing)] == []


def test_a_class_name_has_one_meaning():
    code = "".join(path.read_text("utf-8") for path in SOURCES)
    names = Counter(re.findall(r"^class _?(\w+)", code, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == ["Report"]


def test_the_map_of_the_code_names_every_file_and_no_other():
    named = set(re.findall(r"(\w+\.py)`", (ROOT / "docs/code.md").read_text("utf-8")))
    assert named - {"__init__.py"} == {path.name for path in SOURCES} - {"__init__.py"}
