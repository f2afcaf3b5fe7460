"""Logistic regression on main effects, or on main effects and every two-way interaction."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import expit

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.design import Block, Design, Encoder, intercept
from svyblend.methods.learners.base import Learner
from svyblend.methods.logistic import fit_logistic

MOST_TERMS = 6000


def term_names(encoder: Encoder, names: Sequence[str]) -> list[list[str]]:
    """The names of each block's columns. `region[2]` is the level with code 2."""
    return [
        ([name] if kind == "numeric" else [f"{name}[{code}]" for code in range(1, levels)])
        + [f"{name}[missing]"] * gaps
        for name, kind, levels, gaps in zip(names, encoder.kinds, encoder.levels, encoder.gaps, strict=True)
    ]


class LogisticLearner(Learner):
    """`ridge` penalises each coefficient but the intercept; numbers are standardised first."""

    def __init__(
        self, kinds: Sequence[Kind] | None = None, pairwise: bool = False, ridge: float = 0.0
    ) -> None:
        self.kinds = kinds
        self.pairwise = pairwise
        self.ridge = ridge

    def _design(self, covariates: Floats) -> Design:
        blocks = self.encoder_.blocks(covariates)
        pairs = list(combinations(blocks, 2)) if self.pairwise else []
        terms = sum(block.width for block in blocks) + sum(left.width * right.width for left, right in pairs)
        if terms > MOST_TERMS:
            raise InputError(
                Problem(
                    "too-many-terms",
                    f"The logistic model would have {terms:,} terms; the limit is {MOST_TERMS:,}.",
                    "Merge levels, or set max_variables under [select].",
                )
            )
        products: list[Block] = [left.crossed(right) for left, right in pairs]
        return Design.of([intercept(len(covariates)), *blocks, *products])

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        self.encoder_ = Encoder.fit(covariates, self.kinds_)
        design = self._design(covariates)
        penalty = np.r_[0.0, np.full(design.width - 1, self.ridge)]
        self.coefficients_ = fit_logistic(design, member, weights, penalty)

    def _propensities(self, covariates: Floats) -> Floats:
        return expit(self._design(covariates).dot(self.coefficients_))

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        mains = term_names(self.encoder_, names)
        terms = ["intercept", *(term for block in mains for term in block)]
        if self.pairwise:
            terms += [f"{a}:{b}" for left, right in combinations(mains, 2) for a in left for b in right]
        return list(zip(terms, self.coefficients_.tolist(), strict=True))
