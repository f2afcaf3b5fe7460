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


def samples(folder: Path) -> tuple["pd.DataFrame", "pd.DataFrame", dict[str, Any]]:
    import pandas as pd  # Some peers' environments lack it.

    probability, opt_in = (pd.read_csv(folder / f"{name}.csv") for name in ("probability", "nonprobability"))
    return probability, opt_in, tomllib.loads((folder / "study.toml").read_text())


def targets(folder: Path) -> dict[str, dict[int, float]]:
    margins = json.loads((folder / "targets.json").read_text())
    return {name: dict(enumerate(totals, 1)) for name, totals in margins.items()}
