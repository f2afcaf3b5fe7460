"""`svyblend.weight` on a file of everyone drawn."""

from pathlib import Path

import numpy as np
import pandas as pd

import svyblend
from benchmarks.sides.reading import targets
from benchmarks.sides.timer import Job
from svyblend.result import Result


def adjust(folder: Path) -> Job:
    drawn = pd.read_parquet(folder / "rows.parquet")
    totals = {name: {str(level): n for level, n in own.items()} for name, own in targets(folder).items()}
    study = {
        "probability": {"weight": "w", "strata": "stratum", "psu": "psu"},
        "nonresponse": {"disposition": "status", "classes": ["c0", "c1"]},
        "rake": {"targets": totals},
        "variance": {"replicates": 200},
    }

    def in_order_of_id(result: Result) -> np.ndarray:
        weights = result.tables["weights"]
        return weights["weight"].to_numpy()[np.argsort(weights["id"].astype(int))]

    return lambda: svyblend.weight(drawn, None, study), in_order_of_id
