import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
LIGHT, FULL = ROOT / "polars_aepc", ROOT


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_the_light_install_asks_for_the_same_versions_and_for_no_jax():
    light, full = project(LIGHT), project(FULL)
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert not any(word in str(light["dependencies"]) for word in ("jax", "flax", "scikit"))
    for name, extra in light["optional-dependencies"].items():
        assert set(extra) <= set(full["optional-dependencies"].get(name, full["dependencies"]))


@pytest.mark.parametrize(
    ("folder", "packages"), [(LIGHT, ["polars_aepc"]), (FULL, ["polars_aepc", "jax_ratab"])]
)
def test_a_wheel_holds_its_packages_whole(folder, packages, tmp_path):
    [wheel] = WheelBuilder(str(folder)).build(directory=str(tmp_path), versions=["standard"])
    found = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (path for package in packages for path in (ROOT / package).rglob("*"))
    wanted = [path for path in files if path.suffix in (".py", ".html", ".typed")]
    assert found == {path.relative_to(ROOT).as_posix() for path in wanted}


def test_the_aepc_command_runs_without_what_only_ratab_needs(tmp_path):
    (tmp_path / "in.csv").write_text("x\n" + "".join(f"{i**3 / 7}\n" for i in range(50)))
    absent = "jax_ratab jax flax sklearn scipy threadpoolctl safetensors platformdirs pandas"
    program = (
        "import sys\n"
        f"sys.modules |= dict.fromkeys({absent.split()})\n"
        "from polars_aepc.cli.app import app\n"
        "app(['report', 'in.csv', '-o', 'r.html'])"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert "Plotly" in (tmp_path / "r.html").read_text()
