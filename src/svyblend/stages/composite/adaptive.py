"""The composite of `auto`: it leans on the opt-in sample only as far as the shared questions show that it can."""

import numpy as np
import pandas as pd

from svyblend.core.adjustments import BALANCE
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.core.tables.families.questions import REMAINDER
from svyblend.core.tables.frames import measure_values
from svyblend.core.variables import variables
from svyblend.methods.answers import Item
from svyblend.methods.calibration import NotConverged
from svyblend.methods.raking import Raker
from svyblend.stages.composite.base import CompositeStage, about_the_blend
from svyblend.stages.composite.blending import Blending, opt_in_only, opt_in_only_items
from svyblend.stages.composite.comparison import Comparison
from svyblend.stages.composite.items import limits_of, question_cuts
from svyblend.stages.composite.plan import plan_blend, plan_by_size
from svyblend.stages.rake import margins_of
from svyblend.study.composite import AdaptiveSettings

MAX_GROUPINGS = 8
SHARE_CUTS = (0.5, 0.1, 0.001)
"""If limits and margins cannot both hold, the opt-in shares are cut to these parts in turn."""


class AdaptiveComposite(CompositeStage[AdaptiveSettings]):
    inputs = (
        *CompositeStage.inputs,
        *("covariates", "covariate_levels", "outcomes", "outcome_levels", "outcome_models", "predictions"),
        *("questions", "question_levels", "column_roles", "vendor_reach"),
    )
    adjustments = (BALANCE,)
    held = ("question_cuts", "blend_rows", "blend_plan", "outcome_shares", "steered_cells")

    def choose(self, tables: Tables) -> Outputs:
        held, weights = self.plan(tables), self.weights_so_far(tables)
        rows = held["blend_rows"]
        for cut in SHARE_CUTS if self.rules.bounded else ():
            try:
                self.weigher({**tables, **held})(weights, None)
                break
            except NotConverged:
                self.preflight(tables)
                shares = {name: rows[name] * cut for name in ("opt_in_share", "vendor_share")}
                held["blend_rows"] = rows.assign(**shares)
        return held | {"protection": protection({**tables, **held})}

    def weigher(self, tables: Tables) -> Weigher:
        return Blending(tables, self.weights_so_far(tables), self.rules)

    def preflight(self, tables: Tables) -> None:
        """The opt-in share may be next to nothing, so the probability sample must be able to meet the margins
        within the limits on its own."""
        if self.rules.bounded and "raked_weights" in tables:
            sample, raked = Samples.of(tables).probability, tables["raked_weights"]["raked_weight"].to_numpy()
            try:
                Raker(margins_of(tables, sample.rows), self.rules, len(sample))(
                    raked.copy(), np.ones(len(sample))
                )
            except NotConverged as error:
                raise NotConverged(*map(about_the_blend, error.problems)) from None

    def plan(self, tables: Tables) -> Outputs:
        found = [*variables(tables, "question"), *variables(tables, "covariate")]
        held = {"question_cuts": question_cuts(found)}
        return held | self._plan({**tables, **held})

    def _plan(self, tables: Tables) -> Outputs:
        comparison, weights = Comparison(tables), self.weights_so_far(tables)
        limits = limits_of(tables, self.rules)
        if not comparison.questions:
            return plan_by_size(tables, comparison, weights, limits)
        groupings = self._groupings(tables, comparison.covariates)
        return plan_blend(tables, comparison, weights, groupings, limits, leave_out=bool(opt_in_only(tables)))

    def _groupings(self, tables: Tables, covariates: list[Item]) -> list[Item]:
        if self.settings.groups is not None:
            return [item for item in covariates if item.name in self.settings.groups]
        raked = {
            part for margin in tables["targets"]["margin"].unique() for part in (margin, *margin.split(":"))
        }
        return sorted(covariates, key=lambda item: item.name not in raked)[:MAX_GROUPINGS]


def protection(tables: Tables) -> pd.DataFrame:
    roles, plan = tables["column_roles"], measure_values(tables["blend_plan"])
    bias = plan.get("opt_in_only_bias", np.nan)
    # Nothing measures how far an oversample's answers are from those of the people that it missed.
    measured = "opt_in_only_bias" in plan and tables["coverage"]["represented"].all()
    allowed_for = [item.name for item in opt_in_only_items(tables)] if measured else []
    allowed_for += [name.removesuffix(REMAINDER) for name in allowed_for]
    return roles[["variable"]].assign(
        protected=roles["role"].isin(["question", "recode", "covariate"]),
        reason=roles["reason"],
        bias_sd=np.where(roles["variable"].isin(allowed_for), bias, np.nan),
    )
