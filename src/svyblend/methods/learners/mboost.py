"""Componentwise boosting of the binomial likelihood (Bühlmann and Hothorn 2007)."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import log

import numpy as np
from scipy.special import expit

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.learners.base import Learner
from svyblend.methods.learners.base_learners import FREEDOM, Smoother, spline_blocks
from svyblend.methods.learners.bins import Cells
from svyblend.methods.learners.logistic import weighted_encoder
from svyblend.methods.model_matrix import Block, intercept

BASE_LEARNERS = ("linear", "curve", "spline", "pairwise")
KERN_BASE_LEARNERS = ("linear", "curve", "pairwise")
KERN_STEP_SIZE = 0.1 * 4 / log(2)
"""Steps of 0.1 under mboost's `Binomial()`, whose loss is in bits and whose fit is half the log odds."""
MAX_ENTRIES = 110_000_000
MAX_COLUMNS = 2_000_000

Term = tuple[str, tuple[int, ...]]


class MBoostLearner(Learner):
    """Each step fits every base learner to the residuals and adds `step_size` times the best one."""

    nested = "steps"

    def __init__(
        self,
        kinds: Sequence[Kind] | None = None,
        steps: int = 250,
        step_size: float = KERN_STEP_SIZE,
        base_learners: Sequence[str] = KERN_BASE_LEARNERS,
    ) -> None:
        self.kinds = kinds
        self.steps = steps
        self.step_size = step_size
        self.base_learners = base_learners

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        if not self.base_learners or not set(self.base_learners) <= set(BASE_LEARNERS):
            raise ValueError(f"base_learners must be some of {', '.join(BASE_LEARNERS)}.")
        cells = Cells.of(covariates, member, weights)
        covariates, sizes = covariates[cells.example], cells.members + cells.others
        self.encoder_ = weighted_encoder(covariates, self.kinds_, sizes)
        self.ranges_ = np.fmin.reduce(covariates), np.fmax.reduce(covariates)
        self.terms_ = self._choose_terms(covariates)
        self.start_ = cells.log_odds
        self._boost(self._blocks(covariates), cells.members, sizes)

    def _choose_terms(self, covariates: Floats) -> list[Term]:
        terms: list[Term] = [("intercept", ())]
        for index, (column, kind) in enumerate(zip(covariates.T, self.kinds_, strict=True)):
            smooth = kind == "numeric" and len(np.unique(column[~np.isnan(column)])) > FREEDOM
            terms += [
                (name, (index,)) for name in ("spline", "curve") if smooth and name in self.base_learners
            ]
            if "linear" in self.base_learners or ("spline" in self.base_learners and not smooth):
                terms.append(("linear", (index,)))
        if "pairwise" in self.base_learners:
            terms += [("pairwise", pair) for pair in combinations(range(len(self.kinds_)), 2)]
        return terms

    def _main_blocks(self, covariates: Floats) -> list[Block]:
        """Level 0 gets a dummy too, so that the ridge treats all levels alike."""
        mains = self.encoder_.blocks(covariates)
        return [
            block if kind == "numeric" else Block(block.codes + 1, block.width + 1)
            for block, kind in zip(mains, self.kinds_, strict=True)
        ]

    def _term_blocks(self, term: Term, covariates: Floats, mains: list[Block]) -> list[Block]:
        match term:
            case (("spline" | "curve") as name, (index,)):
                low, high = (ends[index] for ends in self.ranges_)
                return spline_blocks(
                    (covariates[:, index] - low) / (high - low),
                    gaps=name == "spline" and self.encoder_.gaps[index],
                )
            case "linear", (index,):
                return [mains[index]]
            case "pairwise", (left, right):
                return [mains[left].crossed(mains[right])]
        return [intercept(len(covariates))]

    def _blocks(self, covariates: Floats) -> list[list[Block]]:
        mains = self._main_blocks(covariates)
        entries = len(covariates) * sum(4 if kind in ("spline", "curve") else 1 for kind, _ in self.terms_)
        pairs = (indexes for kind, indexes in self.terms_ if kind == "pairwise")
        if entries > MAX_ENTRIES or sum(mains[a].width * mains[b].width for a, b in pairs) > MAX_COLUMNS:
            raise InputError(
                Problem(
                    "too-many-terms",
                    f"{len(self.terms_):,} base learners on {len(covariates):,} rows need too much memory.",
                    "Merge levels, set max_variables under [select], or use kw-gbm.",
                )
            )
        return [self._term_blocks(term, covariates, mains) for term in self.terms_]

    def _boost(self, blocks: list[list[Block]], members: Floats, sizes: Floats) -> None:
        """The root of a learner's gain moves no more than the residuals do, so most need no second look."""
        smoothers = [
            Smoother.of(its_blocks, sizes, curve=kind == "curve")
            for its_blocks, (kind, _) in zip(blocks, self.terms_, strict=True)
        ]
        log_odds, ceilings = np.full(len(sizes), self.start_), np.full(len(blocks), np.inf)
        residuals = np.zeros(len(sizes))
        self.path_: list[tuple[int, Floats]] = []
        for _ in range(self.steps):
            before, residuals = residuals, members - sizes / (1 + np.exp(-log_odds))
            ceilings += np.sqrt((residuals - before) ** 2 @ (1 / sizes))
            fresh: dict[int, Floats] = {}
            while (best := int(ceilings.argmax())) not in fresh:
                fresh[best] = smoothers[best].rotate(
                    np.concatenate([b.totals(residuals) for b in blocks[best]])
                )
                ceilings[best] = np.sqrt(smoothers[best].gain @ fresh[best] ** 2)
            self.path_.append((best, self.step_size * smoothers[best].fit(fresh[best])))
            _add(blocks[best], self.path_[-1][1], log_odds)

    def _staged(self, covariates: Floats, stops: Sequence[int]) -> Iterator[Floats]:
        mains, log_odds = self._main_blocks(covariates), np.full(len(covariates), self.start_)
        for done, stop in zip([0, *stops], stops, strict=False):
            sums: dict[int, Floats] = {}
            for term, step in self.path_[done:stop]:
                sums[term] = sums.get(term, 0) + step
            for term, coefficients in sums.items():
                _add(self._term_blocks(self.terms_[term], covariates, mains), coefficients, log_odds)
            yield expit(log_odds)

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        """The share of the steps that went to each base learner that was ever chosen."""
        counts = np.bincount([term for term, _ in self.path_], minlength=len(self.terms_)).tolist()
        return [
            (
                f"share of steps: {kind} {':'.join(names[index] for index in indexes)}".strip(),
                count / self.steps,
            )
            for (kind, indexes), count in zip(self.terms_, counts, strict=True)
            if count
        ]


def _add(blocks: Sequence[Block], coefficients: Floats, log_odds: Floats) -> None:
    start = 0
    for block in blocks:
        # Code -1 finds the zero at the end.
        by_row = np.append(coefficients[start : start + block.width], 0).take(block.codes)
        log_odds += by_row if block.values is None else by_row * block.values
        start += block.width
