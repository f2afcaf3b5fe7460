"""What the screening changed: the estimates again, from weighting with nobody screened out."""

from collections.abc import Sequence

import pandas as pd
from pydantic import SerializeAsAny

from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.errors import SvyblendError

_COLUMNS = {"outcome": "str", "level": "str", "n": "int64", "estimate": "float64"}


class UnscreenedSettings(Settings):
    stages: dict[str, SerializeAsAny[Settings]]


class Unscreened(Stage[UnscreenedSettings]):
    name = "unscreened"
    inputs = ("raw_*", "screening")

    def __init__(self, stages: Sequence[Stage], study_seed: int) -> None:
        """`stages` are those of the study without its rules and its replicates."""
        stages[0].settings = stages[0].settings.model_copy(update={"unscreened": True})
        settings = UnscreenedSettings.model_construct(stages={stage.name: stage.settings for stage in stages})
        super().__init__(settings, study_seed)
        self._stages = stages

    def compute(self, tables: Tables) -> Outputs:
        estimates = pd.DataFrame(columns=[*_COLUMNS, "by"])
        if tables["screening"]["excluded"].any():
            made = {name: tables[name] for name in tables if name.startswith("raw_")}
            try:
                for stage in self._stages:
                    made |= {} if "estimates" in made else stage.run(made)
                estimates = made["estimates"]
            except SvyblendError:
                pass  # The excluded rows may hold what no study can weight. The report then says so.
        whole = estimates.loc[estimates["by"].isna(), list(_COLUMNS)]
        return {"unscreened_estimates": whole.astype(_COLUMNS).reset_index(drop=True)}
