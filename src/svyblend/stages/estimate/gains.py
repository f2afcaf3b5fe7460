"""What the opt-in sample bought, and whether the blend strayed from the probability sample."""

from collections.abc import Collection, Sequence

import numpy as np

from svyblend.analysis.engine import Engine
from svyblend.analysis.estimates import Columns
from svyblend.analysis.means import Means, quietly
from svyblend.analysis.questions import Banner, Question
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.weighted import effective_size

MIN_DIFFERING = 10
"""A variance is worth comparing only if so many probability respondents differ from the commonest answer."""


class SampleComparison:
    """Questions that both samples were asked, under the blend's weights and under each sample's own."""

    def __init__(self, engine: Engine, questions: Sequence[Question]) -> None:
        everyone = Banner([None], engine.samples.size)
        whole = Means(engine, questions, everyone)
        self._engine, self._measures, self._variances = engine, whole.measures, whole.variances[:, 0]
        self._blend = whole.values[:, 0]
        self._alone, self._opt_in = (
            whole.measures.means(engine, sample, everyone)[:, 0] for sample in (PROBABILITY, NONPROBABILITY)
        )
        rows = engine.samples.probability.rows
        self._measurable = np.concatenate([_measurable(question, rows) for question in questions])

    @quietly
    def gains(self, outcomes: Collection[str]) -> Columns:
        engine, names, variances = self._engine, self._measures.names, self._variances
        blend, alone, opt_in = self._blend, self._alone, self._opt_in
        errors, errors_alone = engine.inference.errors(blend), engine.inference.errors(alone)
        # An outcome that is also a raking variable has no error, and so no effective size.
        sizes, sizes_alone = (
            np.where(self._measurable & (e**2 > 1e-12 * variances), variances / e**2, np.nan)
            for e in (errors, errors_alone)
        )
        gaps, gap_errors = opt_in[:, 0] - alone[:, 0], engine.inference.errors(opt_in - alone)
        shares = np.full(
            len(names), engine.delivered[engine.samples.opt_in.rows].sum() / engine.delivered.sum()
        )
        if "outcome_shares" in engine.tables:
            gaps, gap_errors, own = self._judged_gaps()
            shares = np.where(np.isnan(own), shares, own.clip(0, 1))
            gaps = np.where(self._measures.is_share, gaps.clip(-alone[:, 0], 1 - alone[:, 0]), gaps)
        opt_in_estimates = alone[:, 0] + gaps
        columns = {
            "outcome": names,
            "level": self._measures.levels,
            "estimate": blend[:, 0],
            "se": errors,
            "probability_estimate": alone[:, 0],
            "probability_se": errors_alone,
            "nonprobability_estimate": opt_in_estimates,
            "gap": opt_in_estimates - alone[:, 0],
            "gap_se": gap_errors,
            "opt_in_share": shares,
            "probability_effective_size": sizes_alone,
            "effective_size": sizes,
            "gain": sizes - sizes_alone,
        }
        declared = [name in outcomes for name in names]
        return {name: values[declared] for name, values in columns.items()}

    @quietly
    def purchase(self) -> Columns:
        errors, alone = map(self._engine.inference.errors, (self._blend, self._alone))
        used = self._measurable & (alone**2 > 1e-12 * self._variances)
        found = {"questions": self._measures.owners.max() + 1}
        if used.any():
            # Each question counts once, however many answers it has.
            weights = 1 / np.bincount(self._measures.owners[used])[self._measures.owners[used]]
            found["margin_ratio"] = np.sqrt(np.average((errors / alone)[used] ** 2, weights=weights))
        return {"measure": np.array(list(found), object), "value": np.array(list(found.values()))}

    def _judged_gaps(self) -> Floats:
        """Under `auto` the delivered pseudo-weights no longer show the gaps, so they come from the evidence, with
        the vendors' gaps and errors averaged. An answer that was not judged apart has none."""
        found: dict[tuple, list] = {}
        table = self._engine.tables["outcome_shares"].fillna({"level": ""})
        for row in table[["outcome", "level", "gap", "se", "opt_in_share"]].itertuples(index=False):
            found.setdefault(row[:2], []).append(row[2:])
        judged = np.full((len(self._blend), 3), np.nan)
        for place, (name, level) in enumerate(zip(self._measures.names, self._measures.levels, strict=True)):
            if (name, level or "") in found:
                gaps, errors, shares = np.transpose(found[name, level or ""])
                judged[place] = gaps.mean(), errors.mean(), shares.sum()
        return judged.T

    @quietly
    def departure(self) -> Columns:
        """The largest score of the blend against the probability sample, adjusted for how many were looked at.

        A move within the probability sample's own standard error never counts, however sure it is.
        """
        engine, inference, spreads = self._engine, self._engine.inference, np.sqrt(self._variances)
        blend, alone = self._blend, self._alone
        raked = np.pad(engine.weights(PROBABILITY), (0, len(engine.samples.opt_in)))
        # Kish's errors stand in without replicates, and for an answer too rare to show its own.
        kish = spreads * np.linalg.norm(engine.delivered / engine.delivered.sum() - raked / raked.sum())
        kish_alone = spreads / np.sqrt(effective_size(raked))
        trusted = self._measurable & engine.has_replicates
        errors = np.fmax(inference.errors(blend - alone), np.where(trusted, 0, kish))
        errors_alone = np.fmax(inference.errors(alone), np.where(trusted, 0, kish_alone))
        moves = np.abs(blend - alone)[:, 0]
        counted = (moves > np.maximum(errors_alone, 1e-6 * spreads)) & (spreads > 0)
        # An adaptive blend holds its move nearly still in the replicates, which would make any move look sure.
        scores = np.where(
            counted, np.nan_to_num(moves / (errors_alone if "protection" in engine.tables else errors)), 0
        )
        comparisons = np.maximum(np.bincount(self._measures.owners) - 1, 1).sum()
        return {
            "measure": np.array(["departure"], object),
            "subject": self._measures.names[[scores.argmax()]],
            "value": np.array([inference.adjusted_score(scores.max(), comparisons)]),
        }


def _measurable(question: Question, rows: slice) -> Flags:
    """For each of the question's measures, whether enough of these rows differ."""
    values = question.values[rows][question.answered[rows]]
    if question.levels:
        counts = np.bincount(values, minlength=len(question.levels))
        return np.minimum(counts, len(values) - counts) >= MIN_DIFFERING
    return np.array([len(values) - np.unique(values, return_counts=True)[1].max() >= MIN_DIFFERING])
