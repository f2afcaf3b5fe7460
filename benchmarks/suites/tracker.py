"""A tracker's 24th wave beside its first."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from benchmarks.bench import Row, Side
from benchmarks.race import Race, within

MARGINS = {"sex": 2, "age": 4, "education": 4, "region": 4}


@dataclass(frozen=True)
class Waves:
    """500 + 2,000 rows a wave, and questions of two to five levels on which the opt-in sample is biased."""

    waves: int
    questions: int

    def tiny(self) -> Self:
        return replace(self, waves=2, questions=4)

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        biases = generator.normal(0, 0.2, self.questions)
        for source, size, shifts in (("probability", 500, 0 * biases), ("nonprobability", 2000, biases)):
            rows = size * self.waves
            columns = {"id": np.arange(rows), "wave": np.arange(rows) // size, "w": 1.0}
            columns |= {name: generator.integers(0, levels, rows) for name, levels in MARGINS.items()}
            trait = generator.normal(0, 0.5, rows)
            for number, shift in enumerate(shifts):
                cuts = np.linspace(-2, 2, 3 + number % 4)[1:-1]
                codes = np.searchsorted(cuts, trait + generator.normal(shift, 1, rows))
                columns[f"q{number}"] = np.array(list("abcde"))[codes]
            pd.DataFrame(columns).to_parquet(folder / f"{source}.parquet")


ROWS: dict[str, Row] = {
    "tracker-wave": Race(
        "A tracker's 24th wave, 500 + 2,000 rows, 24 questions, 200 replicates",
        Waves(24, 24),
        Side("our_tracker:last_wave"),
        "its first",
        Side("our_tracker:first_wave"),
        within(0.08),
        longest=1.3,
    )
}
