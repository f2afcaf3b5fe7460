"""The peers' environments, each installed on first use from PyPI with uv or conda-forge with micromamba."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(os.environ.get("BENCHMARK_PEERS") or Path(__file__).with_name(".peers")).absolute()


class Unavailable(Exception):
    pass


@dataclass(frozen=True)
class Environment:
    pypi: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    program: str = "python"


ENVIRONMENTS = {
    "scikit-learn": Environment(("scikit-learn", "pandas", "pyarrow")),
    # rimpy needs a newer Python than svyblend does.
    "rimpy": Environment(("rimpy", "numpy", "polars"), conda=("python=3.12",)),
    "svy": Environment(("svy",)),
    "balance": Environment(("balance",)),
    "gpboost": Environment(("gpboost", "pandas", "pyarrow")),
    "r": Environment(
        conda=("r-base", "r-gbm", "r-partykit", "r-mboost", "r-survey", "r-lme4"), program="Rscript"
    ),
}


def interpreter(name: str) -> Path:
    wanted, prefix = ENVIRONMENTS[name], FOLDER / name
    program, receipt = prefix / "bin" / wanted.program, prefix / "installed.txt"
    if receipt.exists() and receipt.read_text() == repr(wanted):
        return program
    print(f"Installing {name} into {prefix}", file=sys.stderr, flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    if wanted.conda:
        _install(name, "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *wanted.conda)
    else:
        _install(name, "uv", "venv", "--no-project", "--python", sys.executable, prefix)
    if wanted.pypi:
        _install(name, "uv", "pip", "install", "--compile-bytecode", "--python", program, *wanted.pypi)
    receipt.write_text(repr(wanted))
    return program


def install_all() -> bool:
    complete = True
    for name in ENVIRONMENTS:
        try:
            print(f"{name}: {interpreter(name)}")
        except Unavailable as error:
            print(error)
            complete = False
    return complete


def _install(name: str, tool: str, *arguments: object) -> None:
    if not shutil.which(tool):
        raise Unavailable(f"{name} cannot be installed: {tool} is not on the PATH.")
    done = subprocess.run([tool, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"{name} cannot be installed: {done.stderr.strip()[-600:]}")
