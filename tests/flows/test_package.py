import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAPPED = ("flows", "tasks", "data_contracts", "warehouse")


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source, unwanted = tmp_path / "source", shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
    for name in ("src", *MAPPED):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=unwanted)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    homes = {
        source / "src" / "svyblend": "svyblend",
        **{source / name: f"svyblend/{name}" for name in MAPPED},
    }
    expected = {
        f"{package}/{path.relative_to(home).as_posix()}"
        for home, package in homes.items()
        for path in home.rglob("*")
        if path.is_file() and not (package == "svyblend" and path.relative_to(home).parts[0] in MAPPED)
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    [wheel] = (source / "dist").glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize(
    "module", ["svyblend.cli.app", "svyblend.flows.launch", "svyblend.warehouse.runs.finding"]
)
def test_what_must_start_quickly_imports_nothing_heavy(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"numpy", "pandas", "duckdb", "prefect", "pydantic"} & set(loaded.split())
