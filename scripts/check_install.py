"""Install svyblend outside the checkout in two ways, and use it there.

    uv run python scripts/check_install.py [lowest] [newest]

`lowest` installs a wheel with the lowest versions that pyproject.toml allows. `newest` installs from a git URL
with the newest, into an environment that has XGBoost already. Both take the last commit.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
TRAP = "raise SystemExit('svyblend imported a module of the user')\n"
OWN_XGBOOST = "xgboost==3.0.5"
USE_XGBOOST = """
import hashlib, numpy, xgboost
from importlib.metadata import files
xgboost.train({}, xgboost.DMatrix(numpy.eye(3), label=[0, 1, 2]))
print(xgboost.__version__, hashlib.sha256(b"".join(f.read_binary() for f in files("xgboost") if f.hash)).hexdigest())
"""
JOB = (
    "export latest blend.sav",
    "export latest blend.xlsx",
    "export latest estimates.xlsx --estimates",
    "tables latest book.xlsx",
    "release latest --name wave-1 --by someone",
    "verify wave-1 --recompute",
)


def call(*command: object, **options: object) -> str:
    return subprocess.run(
        [*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


class Environment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        folder.mkdir()
        call("uv", "venv", "--quiet", "--python", sys.executable, "venv", cwd=folder)

    def pip(self, verb: str, *arguments: object) -> str:
        return call(
            "uv", "pip", verb, "--quiet", "--python", self.folder / "venv", *arguments, cwd=self.folder
        )

    def use_svyblend(self) -> None:
        """Beside a user's own `tasks.py` and `flows/`."""
        (work := self.folder / "work").mkdir()
        (work / "flows").mkdir()
        for name in ("tasks.py", "flows/__init__.py", "warehouse.py", "data_contracts.py"):
            (work / name).write_text(TRAP)
        settings = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        settings |= {"PREFECT_HOME": str(self.folder / "prefect"), "PYTHONPATH": str(work)}
        for words in ("demo .", *JOB):
            call(self.programs / "svyblend", *words.split(), cwd=work, env=settings)
        commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
        left = [command for command in commands if str(self.folder) in command]
        assert not left, f"Processes were left behind: {left}"

    def versions(self) -> str:
        installed = json.loads(
            call("uv", "pip", "list", "--format", "json", "--python", self.folder / "venv")
        )
        shown = ("prefect", "duckdb", "great-expectations", "pandas", "numpy", "xgboost")
        return ", ".join(f"{each['name']} {each['version']}" for each in installed if each["name"] in shown)


def lowest(scratch: Path) -> None:
    call("git", "clone", "--quiet", ROOT, clone := scratch / "clone")
    call("uv", "build", "--quiet", "--wheel", "--out-dir", scratch / "dist", cwd=clone)
    [wheel] = (scratch / "dist").glob("*.whl")
    bounds = tomllib.loads((clone / "pyproject.toml").read_text())["project"]["dependencies"]
    environment = Environment(scratch / "lowest")
    # Exact pins, so that a bound which nothing can meet fails here.
    environment.pip("install", wheel, *(bound.replace(">=", "==") for bound in bounds))
    environment.use_svyblend()
    print(f"It works from a wheel at the lowest versions: {environment.versions()}.")


def newest(scratch: Path) -> None:
    environment = Environment(scratch / "newest")
    environment.pip("install", OWN_XGBOOST)
    before = call(environment.programs / "python", "-c", USE_XGBOOST)
    environment.pip("install", f"git+{ROOT.as_uri()}")
    assert call(environment.programs / "python", "-c", USE_XGBOOST) == before
    environment.pip("install", "--upgrade-package", "xgboost", "xgboost")
    environment.use_svyblend()
    print(f"It works from a git URL at the newest versions: {environment.versions()}.")
    environment.pip("uninstall", "svyblend")
    call(environment.programs / "python", "-c", USE_XGBOOST)
    print("The user's XGBoost was not touched, and works after svyblend is removed.")


if __name__ == "__main__":
    checks = {"lowest": lowest, "newest": newest}
    with tempfile.TemporaryDirectory() as name:
        for chosen in sys.argv[1:] or checks:
            checks[chosen](Path(name))
