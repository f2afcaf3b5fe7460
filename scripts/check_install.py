"""Install svyblend outside the checkout, from a wheel and from a git URL, and run the demo with each.

    uv run python scripts/check_install.py

The demo runs beside a user's own `tasks.py` and `flows/`. Both installs take the last commit.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
TRAP = "raise SystemExit('svyblend imported a module of the user')\n"


def call(*command: object, **options: object) -> str:
    return subprocess.run(
        [*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def check(label: str, requirement: str, folder: Path) -> None:
    environment, work = folder / "venv", folder / "work"
    (work / "flows").mkdir(parents=True)
    for name in ("tasks.py", "flows/__init__.py", "warehouse.py", "data_contracts.py"):
        (work / name).write_text(TRAP)
    call("uv", "venv", "--quiet", "--python", sys.executable, environment, cwd=work)
    call("uv", "pip", "install", "--quiet", "--python", environment, requirement, cwd=work)
    settings = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    settings |= {"PREFECT_HOME": str(folder / "prefect"), "PYTHONPATH": str(work)}
    run = json.loads(call(environment / "bin" / "svyblend", "demo", "--json", cwd=work, env=settings))
    assert run["status"] == "completed" and (Path(run["directory"]) / "report.html").stat().st_size
    left = [
        each
        for each in psutil.process_iter(["cmdline"])
        if str(environment) in " ".join(each.info["cmdline"] or ())
    ]
    assert not left, f"Processes were left behind: {left}"
    print(f"From {label}: the demo completed {len(run['stages'])} stages, and no process is left.")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        call("git", "clone", "--quiet", ROOT, scratch / "clone")
        call("uv", "build", "--quiet", "--wheel", "--out-dir", scratch / "dist", cwd=scratch / "clone")
        [wheel] = (scratch / "dist").glob("*.whl")
        check("a wheel", str(wheel), scratch / "wheel")
        check("a git URL", f"git+{ROOT.as_uri()}", scratch / "git")


if __name__ == "__main__":
    main()
