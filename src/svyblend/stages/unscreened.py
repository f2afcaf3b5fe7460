"""What the screening changed: the estimates again, from weighting with nobody screened out."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import SerializeAsAny

from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables.frames import measures, table_of_rows
from svyblend.errors import SvyblendError


class UnscreenedSettings(Settings):
    stages: dict[str, SerializeAsAny[Settings]]


class Unscreened(Stage[UnscreenedSettings]):
    name = "unscreened"
    inputs = ("raw_*", "screening")

    def __init__(self, stages: Sequence[Stage], study_seed: int) -> None:
        """`stages` are those of the study without its rules and its replicates, up to `estimate`."""
        stages[0].settings = stages[0].settings.model_copy(update={"unscreened": True})
        settings = UnscreenedSettings.model_construct(stages={stage.name: stage.settings for stage in stages})
        super().__init__(settings, study_seed)
        self._stages = stages

    def compute(self, tables: Tables) -> Outputs:
        rows = []
        if tables["screening"]["excluded"].any():
            made = {name: tables[name] for name in tables if name.startswith("raw_")}
            # The excluded rows may hold what no study can weight. The report then says so.
            with suppress(SvyblendError):
                for stage in self._stages:
                    made |= stage.run(made)
                whole = made["estimates"][made["estimates"]["by"].isna()]
                rows = whole[["outcome", "level", "n", "estimate"]].to_numpy(object).tolist()
        return {
            "unscreened_estimates": table_of_rows("unscreened_estimates", rows),
            "unscreened_summary": measures(estimates=len(rows)),
        }
