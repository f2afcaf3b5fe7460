"""The pseudo-weights of `auto`: kernel weights, calibrated to the covariates and the outcomes' predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.core.variables import covariate_matrix, keyed, selected_covariates
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.calibration import calibrate
from svyblend.methods.kernel import KernelWeigher
from svyblend.methods.learners.logistic import term_names
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import Block, Encoder, ModelMatrix, intercept
from svyblend.methods.outcome_models import MAX_LEVELS
from svyblend.methods.reach import reach, vendor_mix
from svyblend.methods.weighted import effective_size
from svyblend.stages.outcome_models import modelled
from svyblend.stages.pseudo_weights.base import PseudoWeightStage, coverage_notes
from svyblend.stages.pseudo_weights.kernel import kernel_weigher
from svyblend.stages.pseudo_weights.propensity import parameter_table, refuse_separation
from svyblend.study.pseudo_weights import CalibratedKernelSettings

PROPENSITY_RIDGE = 5.0
FEWEST_TO_SEPARATE = 20
"""Fewer rows than this can stand apart from the other sample by chance."""
EVEN_SHARE = 0.2
"""The part of the weight that is spread evenly, so that the calibration can use every row."""
TOLERANCE = 1e-5
"""In standard deviations. The targets have a ridge, so meeting them more nearly would only cost time."""
STRAY_WEIGHT = 0.01
"""For the few rows that lie outside their own vendor's reach, beside 1 for the rest."""
COVARIATE_SLACK, PREDICTION_SLACK = 50.0, 1.0
"""How many rows' worth of evidence it takes to close half of a term's gap."""


@dataclass(frozen=True)
class _Vendor:
    rows: Ints
    design: ModelMatrix
    spread: KernelWeigher
    reached: Flags
    """The probability rows that it stands for."""
    standing: Floats


class CalibratedKernel(PseudoWeightStage[CalibratedKernelSettings]):
    inputs = (*PseudoWeightStage.inputs, "outcomes", "outcome_levels", "outcome_models", "predictions")
    held = ("propensities", "vendor_propensities", "covariate_scales", "vendor_reach")

    def choose(self, tables: Tables) -> Outputs:
        """One propensity model for each vendor, against the weighted probability rows that it reaches."""
        covariates, weights = selected_covariates(tables), self.weights_so_far(tables)
        raked, samples = weights.raked, weights.samples
        matrix, kinds = covariate_matrix(covariates)
        encoder, count = Encoder.fit(matrix, kinds, MAX_LEVELS), len(raked)
        blocks = [intercept(len(matrix)), *encoder.blocks(matrix)]
        scores, by_vendor, reaches, parameters = np.zeros(len(matrix)), {}, {}, []
        for number, (vendor, rows) in enumerate(samples.opt_in.vendors().items()):
            design = _design(blocks, np.r_[:count, count + rows])
            reached = reach(list(matrix.T), [kind == "numeric" for kind in kinds], raked, count + rows)
            reaches[f"vendor_{number + 1}"] = reached
            coefficients = _fit_propensity(design, raked * reached[:count] / raked.mean())
            own = expit(design.dot(coefficients))
            if min(count, len(rows)) >= FEWEST_TO_SEPARATE:
                refuse_separation(own[:count][reached[:count]], own[count:])
            by_vendor[f"vendor_{number + 1}"], scores[count + rows] = own[:count], own[count:]
            scores[:count] += own[:count] * (len(rows) / (len(matrix) - count))
            table = parameter_table(
                lambda names, values=coefficients: list(  # type: ignore[misc]
                    zip(
                        ["intercept", *(t for terms in term_names(encoder, names) for t in terms)],
                        values,
                        strict=True,
                    )
                ),
                covariates,
            )
            parameters.append(table if vendor is None else table.assign(term=f"{vendor}: " + table["term"]))
        return {
            "propensities": keyed(tables, slice(None), propensity=scores),
            "vendor_propensities": keyed(tables, slice(count), **by_vendor),
            "vendor_reach": keyed(tables, slice(None), **reaches),
            "covariate_scales": pd.DataFrame(
                {"variable": [v.name for v in covariates], "centre": encoder.centres, "scale": encoder.scales}
            ),
            "model_parameters": pd.concat(parameters, ignore_index=True),
        }

    def weigher(self, tables: Tables) -> Weigher:
        samples, scores = Samples.of(tables), tables["propensities"]["propensity"].to_numpy()
        count = len(samples.probability)
        blocks, slack_rows = _calibration_terms(tables)
        reference, reaches = _design(blocks, slice(count)), vendor_reaches(tables)
        mix = vendor_mix(reaches, list(samples.opt_in.vendors().values()), count)
        represented = np.asarray(reaches[:, :count].any(axis=0), np.float64)
        vendors = [
            _Vendor(
                rows,
                _design(blocks, count + rows),
                kernel_weigher(
                    tables["vendor_propensities"][f"vendor_{number + 1}"].to_numpy(),
                    scores[count + rows],
                    self.settings,
                ),
                reaches[number, :count],
                np.where(reaches[number, count + rows], 1, STRAY_WEIGHT),
            )
            for number, rows in enumerate(samples.opt_in.vendors().values())
        ]

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            pseudo, uncovered, bandwidths = np.zeros(len(scores) - count), np.ones(count, bool), []
            for vendor in vendors:
                raked, factors = weights.raked * vendor.reached, weights.opt_in_factors[vendor.rows]
                population, targets = raked.sum(), reference.totals(raked)
                kernel = vendor.spread(raked, factors, self.settings.bandwidth)
                even = factors * (population / factors.sum())
                start = ((1 - EVEN_SHARE) * kernel.weights + EVEN_SHARE * even) * vendor.standing
                slack = slack_rows * (population / effective_size(start, factors))
                pseudo[vendor.rows] = calibrate(
                    vendor.design, start, targets, slack=slack, tolerance=TOLERANCE
                )
                uncovered &= kernel.uncovered | ~vendor.reached
                bandwidths.append(kernel.bandwidth)
            pseudo *= mix * (weights.raked @ represented / (pseudo @ mix))
            weights = replace(weights, pseudo=pseudo, represented=represented)
            if notes is not None:
                notes |= coverage_notes(tables, weights, uncovered, bandwidth=float(np.mean(bandwidths)))
            return weights

        return weigh


def vendor_reaches(tables: Tables) -> Flags:
    """Vendors × respondents. Other kinds of pseudo-weights stand for everyone."""
    if "vendor_reach" in tables:
        return np.ascontiguousarray(tables["vendor_reach"].iloc[:, 2:].to_numpy(bool).T)
    samples = Samples.of(tables)
    return np.ones((len(samples.opt_in.vendors()), samples.size), bool)


def _design(blocks: Sequence[Block], rows: Ints | slice) -> ModelMatrix:
    return ModelMatrix.of(
        [Block(b.codes[rows], b.width, None if b.values is None else b.values[rows]) for b in blocks]
    )


def _fit_propensity(design: ModelMatrix, raked: Floats) -> Floats:
    count, slopes = len(raked), np.zeros(design.width - 1)
    member = (np.arange(len(design)) >= count).astype(np.float64)
    weights = np.concatenate([raked, member[count:]])
    start = np.r_[logit(member.mean()), slopes]
    return fit_logistic(design, member, weights, np.r_[0, slopes + PROPENSITY_RIDGE], start, 1e-10)


def _calibration_terms(tables: Tables) -> tuple[list[Block], Floats]:
    """The total, the covariates and the predictions, with each term's slack in rows."""
    matrix, kinds = covariate_matrix(selected_covariates(tables))
    centres, scales = (tuple(tables["covariate_scales"][name]) for name in ("centre", "scale"))
    encoder = replace(Encoder.fit(matrix, kinds, MAX_LEVELS), centres=centres, scales=scales)
    blocks = [intercept(len(matrix)), *encoder.blocks(matrix)]
    slack = [0.0] + [COVARIATE_SLACK] * sum(block.width for block in blocks[1:])
    columns = modelled(tables)
    for column, spread in zip(columns, tables["outcome_models"]["sd"], strict=True):
        predictions = column.predictions(tables)
        blocks.append(Block.of_numbers((predictions - predictions.mean()) / (spread or 1)))
        slack.append(PREDICTION_SLACK * max(1, len(columns) / 10))
    return blocks, np.array(slack)
