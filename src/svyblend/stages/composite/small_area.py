"""Mulrow et al.'s appendix A.2: opt-in weights that bring the blend to each domain's Fay-Herriot EBLUP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.calibration import NotConverged
from svyblend.methods.fay_herriot import DirectEstimates, FayHerriot, direct_estimates, fit_fay_herriot
from svyblend.methods.model_matrix import Block
from svyblend.methods.raking import Margin, Raker
from svyblend.methods.tilting import tilt_groups
from svyblend.stages.composite.base import CompositeStage, blend_notes, effective_size_share, mix
from svyblend.stages.composite.domains import Domains, KeyColumn, key_columns
from svyblend.stages.rake import margins_of
from svyblend.study.composite import SmallAreaSettings

MET_WITHIN = 1e-6
# Under a cap the targets are soft, since it may put some out of reach. Each round holds them tighter.
SLACKS = (3e-2, 1e-3, 3e-5, 1e-7)
MAX_CAPPED_TARGETS = 3000


@dataclass(frozen=True)
class KeyFit:
    """One key column's fit. `gaps` are the answers less their domain's EBLUP in `unit`s, and 0 if missing."""

    column: KeyColumn
    direct: DirectEstimates
    fit: FayHerriot
    unit: float
    gaps: Floats


class SmallAreaComposite(CompositeStage[SmallAreaSettings]):
    inputs = (*CompositeStage.inputs, "covariates", "covariate_levels", "outcomes", "outcome_levels")

    def weigher(self, tables: Tables) -> Weigher:
        domains, count = Domains.of(tables, self.settings.domains), len(Samples.of(tables).probability)
        columns, margins = key_columns(tables, self.settings.outcomes), margins_of(tables)
        if self.rules.bounded and (targets := len(domains) * len(columns)) > MAX_CAPPED_TARGETS:
            message = f"A cap or floor allows {MAX_CAPPED_TARGETS:,} domain targets, not {targets:,}."
            raise InputError(
                Problem("too-many-terms", message, "Name fewer domains or outcomes under [composite].")
            )

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            share = effective_size_share(weights)
            models = [model for column in columns if (model := _fit(column, domains, weights))]
            blend = mix(weights, share)
            if models:
                own = np.column_stack(
                    [domains.totals(m.gaps[:count] * blend[:count], slice(count)) for m in models]
                )
                gaps = np.column_stack([model.gaps[count:] for model in models])
                bound = np.log(self.settings.max_tilt)
                blend[count:] = tilt_groups(gaps, domains.of_row[count:], blend[count:], -own, bound)
            if self.rules.bounded:
                blend = self._within_limits(blend, weights, margins, domains, models)
            weights = replace(weights, final=blend)
            if notes is not None:
                estimates = _estimates(models, domains, blend, count)
                tally = {
                    "domains": len(domains),
                    "domain_targets": len(estimates),
                    "domain_targets_met": estimates["met"].sum(),
                }
                notes |= blend_notes(weights, share, self.rules.bounded, **tally)
                notes |= {
                    "small_area_estimates": estimates,
                    "small_area_parameters": _parameters(models, domains),
                }
            return weights

        return weigh

    def _within_limits(
        self,
        blend: Floats,
        weights: Weights,
        margins: Sequence[Margin],
        domains: Domains,
        models: Sequence[KeyFit],
    ) -> Floats:
        """Rake all the rows to the margins within the cap and floor, holding the domains' estimates."""
        blocks = [Block(domains.of_row, len(domains), model.gaps) for model in models]
        raker = Raker(margins, self.rules, len(blend), blocks).aiming_at(weights.margin_totals)
        factors = weights.factors

        def totals(weights: Floats, power: int = 1) -> Floats:
            return np.ravel([domains.totals(model.gaps**power * weights) for model in models])

        held, squares = totals(blend), totals(blend, 2)
        firm = np.abs(held) <= MET_WITHIN * squares
        blend = Raker(margins, self.rules, len(blend)).aiming_at(weights.margin_totals)(blend, factors)
        for slack in SLACKS:
            try:
                blend = raker(blend, factors, held, np.where(firm, slack, 1) * squares)
            except NotConverged:
                break  # the last round's weights keep the limits and the margins; the table flags the misses
            # A miss over its slack is a multiplier. A target that needs too large a one is let go.
            firm &= np.abs(totals(blend) - held) <= np.log(self.settings.max_tilt) * slack * squares
        return blend


def _fit(column: KeyColumn, domains: Domains, weights: Weights) -> KeyFit | None:
    """None if every answer is the same, which any weights reproduce."""
    separate = np.concatenate([weights.raked, weights.pseudo])
    rows = np.flatnonzero(~np.isnan(column.values) & (separate > 0))
    values = column.values[rows]
    if not len(rows) or np.ptp(values) == 0:
        return None
    cells = 2 * domains.of_row[rows] + (rows >= len(weights.raked))
    direct = direct_estimates(values, cells, len(domains), separate[rows], weights.factors[rows])
    try:
        fit = fit_fay_herriot(direct.means, direct.variances, domains.predictors)
    except InputError as error:
        raise InputError(replace(error.problems[0], column=column.outcome)) from None
    gaps = np.zeros(len(separate))
    gaps[rows] = values - fit.eblups[domains.of_row[rows]]
    # Yes and no are two standard deviations apart when evenly split; a number gets the same yardstick.
    unit = 1.0 if column.level is not None else 2 * float(np.sqrt(separate @ gaps**2 / separate[rows].sum()))
    return KeyFit(column, direct, fit, unit, gaps / unit)


def _estimates(models: Sequence[KeyFit], domains: Domains, blend: Floats, count: int) -> pd.DataFrame:
    """One row for each key column and domain."""
    shape = (len(models), len(domains))
    sizes, means, variances, direct_variances = np.empty((4, *shape, 2))
    eblups, errors, misses, units = np.empty((4, *shape))
    for index, model in enumerate(models):
        answered = ~np.isnan(model.column.values)
        for sample, rows in enumerate((slice(count), slice(count, None))):
            sizes[index, :, sample] = domains.totals(answered[rows].astype(np.float64), rows)
        means[index], variances[index] = model.direct.means, model.direct.variances
        direct_variances[index], units[index] = model.direct.direct_variances, model.unit
        eblups[index], errors[index] = model.fit.eblups, model.fit.mean_squared_errors
        answering = domains.totals(blend * answered)
        misses[index] = domains.totals(blend * model.gaps) / np.where(answering > 0, answering, np.nan)
    met = np.abs(misses) < MET_WITHIN
    flags = {
        "no probability case": sizes[..., 0] == 0,
        "no opt-in case": sizes[..., 1] == 0,
        "single case": (sizes == 1).any(axis=2),
        "no variation": ((sizes > 1) & (direct_variances < 1e-20 * variances)).any(axis=2),
        "EBLUP not met": ~met,
    }
    raised = np.column_stack([flag.ravel() for flag in flags.values()])
    table: dict[str, object] = _keys(models, len(domains)) | {"domain": _text(domains.labels * len(models))}
    for sample, source in enumerate(("probability", "nonprobability")):
        table[f"{source}_n"] = sizes[..., sample].ravel().astype(np.int64)
        table[f"{source}_estimate"] = means[..., sample].ravel()
        table[f"{source}_variance"] = variances[..., sample].ravel()
    table |= {"eblup": eblups.ravel(), "mse": errors.ravel(), "blended": (eblups + misses * units).ravel()}
    table |= {"met": met.ravel(), "flag": _text(["; ".join(compress(flags, row)) or None for row in raised])}
    return pd.DataFrame(table)


def _parameters(models: Sequence[KeyFit], domains: Domains) -> pd.DataFrame:
    terms = [*domains.terms, "bias", "variance_domain", "variance_bias"]
    fits = [model.fit for model in models]
    values = np.ravel([[*fit.coefficients, fit.bias, fit.variance_domain, fit.variance_bias] for fit in fits])
    return pd.DataFrame(_keys(models, len(terms)) | {"term": _text(terms * len(models)), "value": values})


def _keys(models: Sequence[KeyFit], rows_each: int) -> dict[str, object]:
    return {
        "outcome": _text([model.column.outcome for model in models]).repeat(rows_each),
        "level": _text([model.column.level for model in models]).repeat(rows_each),
    }


def _text(values: Sequence[str | None]) -> pd.api.extensions.ExtensionArray:
    return pd.array(values, dtype="str")
