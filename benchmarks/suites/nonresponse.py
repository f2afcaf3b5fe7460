"""Replicates, nonresponse and raking from a file of everyone drawn, beside svy."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.bench import Row, Side
from benchmarks.inputs import MARGIN_LEVELS, POPULATION
from benchmarks.race import Race, within


@dataclass(frozen=True)
class Drawn:
    """400 PSUs in 40 strata, 24 weighting classes, and five margins that only respondents have."""

    rows: int

    def tiny(self) -> Self:
        return replace(self, rows=4000)

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        trait, psu = generator.normal(0.5, 1, self.rows), generator.integers(0, 400, self.rows)

        def coded(levels: int) -> np.ndarray:
            return 1 + (expit(0.8 * trait + generator.normal(0, 1.5, self.rows)) * levels).astype(np.int64)

        chances = generator.random((3, self.rows))
        outcomes = [chances[0] < 0.12, chances[1] < 0.06, chances[2] < expit(0.6 * trait)]
        status = np.select(outcomes, ["unknown", "ineligible", "complete"], "refusal")
        columns = {"id": np.arange(self.rows), "stratum": psu // 10, "psu": psu, "status": status}
        columns |= {"w": generator.uniform(0.5, 1.5, self.rows) * POPULATION / self.rows}
        frame, targets = pd.DataFrame(columns | {"c0": coded(4), "c1": coded(6)}), {}
        for index, levels in enumerate(MARGIN_LEVELS):
            frame[f"m{index}"] = pd.Series(coded(levels), dtype="Int64").where(status == "complete")
            targets[f"m{index}"] = [POPULATION / levels] * levels
        frame.to_parquet(folder / "rows.parquet")
        (folder / "targets.json").write_text(json.dumps(targets))


ROWS: dict[str, Row] = {
    "nonresponse-call": Race(
        "Nonresponse and raking, whole call, 20,000 drawn, 200 replicates",
        Drawn(20_000),
        Side("our_nonresponse:adjust"),
        "svy",
        Side("peer_svy_nonresponse:adjust", "svy"),
        within(1e-3, relative=True),
        2,
    )
}
