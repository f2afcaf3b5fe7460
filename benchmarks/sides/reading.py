"""Reading the generated inputs, which no side's time includes."""

import json
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

BANDWIDTH = 0.03
SELECTED = "selected.json"
"""The covariates that our `matching` kept, so that the peer searches on the same ones."""
WEIGHTED = "weighted.csv"
"""Our weighted file, with the weight `w` and its replicates `w1`..., so that the peers analyse the same one."""
BANNER = ["x0", "x1", "x2", "x3", "x4"]
"""Twenty columns."""
FACTORS, NUMBERS = [*BANNER, "x5", "x10"], ["x8", "x9"]
"""Twenty terms with the intercept."""


def read(folder: Path, name: str) -> "pd.DataFrame | None":
    import pandas as pd  # Some peers' environments lack it.

    return pd.read_csv(path) if (path := folder / f"{name}.csv").exists() else None


def study_of(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "study.toml").read_text())


def samples(folder: Path) -> tuple[Any, Any, dict[str, Any]]:
    return read(folder, "probability"), read(folder, "nonprobability"), study_of(folder)


def targets(folder: Path) -> dict[str, dict[int, float]]:
    margins = json.loads((folder / "targets.json").read_text())
    return {name: dict(enumerate(totals, 1)) for name, totals in margins.items()}
