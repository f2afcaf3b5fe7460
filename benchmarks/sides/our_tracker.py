"""`svyblend.weight` on a tracker's last wave, with its history and without."""

from pathlib import Path

import pandas as pd

import svyblend
from benchmarks.sides.timer import Job
from benchmarks.suites.tracker import MARGINS

STUDY = {
    "probability": {"weight": "w"},
    "covariates": dict.fromkeys(MARGINS, "nominal"),
    "outcomes": dict.fromkeys(["q0", "q1", "q2", "q3"], "nominal"),
    "rake": {
        "targets": {
            name: {str(level): 1e6 / count for level in range(count)} for name, count in MARGINS.items()
        }
    },
}


def first_wave(folder: Path) -> Job:
    return _job(_waves(folder)[-1], [])


def last_wave(folder: Path) -> Job:
    *earlier, last = _waves(folder)
    history: list[svyblend.Result] = []
    for wave in earlier:
        history.append(svyblend.weight(*wave, STUDY, history=history))
    return _job(last, history)


def _waves(folder: Path) -> list[list[pd.DataFrame]]:
    samples = [
        pd.read_parquet(folder / f"{source}.parquet").set_index("wave")
        for source in ("probability", "nonprobability")
    ]
    return [
        [samples[0].loc[wave], samples[1].loc[wave].drop(columns="w")] for wave in samples[0].index.unique()
    ]


def _job(wave: list[pd.DataFrame], history: list[svyblend.Result]) -> Job:
    return lambda: svyblend.weight(*wave, STUDY, history=history), lambda result: result.estimates["estimate"]
