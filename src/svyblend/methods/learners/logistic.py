"""Logistic regression on main effects, or on main effects and every two-way interaction."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit, logit

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.learners.base import Learner
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import Block, Encoder, ModelMatrix, intercept

MAX_TERMS = 6000


def term_names(encoder: Encoder, names: Sequence[str]) -> list[list[str]]:
    """The names of each block's columns. `region[2]` is the level with code 2."""
    return [
        ([name] if kind == "numeric" else [f"{name}[{code}]" for code in range(1, levels)])
        + [f"{name}[missing]"] * gaps
        for name, kind, levels, gaps in zip(names, encoder.kinds, encoder.levels, encoder.gaps, strict=True)
    ]


def main_terms(encoder: Encoder, names: Sequence[str]) -> list[str]:
    return ["intercept", *(term for block in term_names(encoder, names) for term in block)]


def main_effects(encoder: Encoder, covariates: Floats, most_terms: int) -> ModelMatrix:
    blocks = encoder.blocks(covariates)
    _limit_terms(sum(block.width for block in blocks), most_terms)
    return ModelMatrix.of([intercept(len(covariates)), *blocks])


def weighted_encoder(covariates: Floats, kinds: Sequence[Kind], weights: Floats) -> Encoder:
    """Standardises by weighted moments, so that a penalty treats a weight as it would treat copies."""
    encoder = Encoder.fit(covariates, kinds)
    centres, scales = list(encoder.centres), list(encoder.scales)
    for index, (column, kind) in enumerate(zip(covariates.T, kinds, strict=True)):
        seen = ~np.isnan(column) & (weights > 0)
        if kind == "numeric" and seen.any() and np.ptp(values := column[seen]) > 0:
            centres[index] = np.average(values, weights=weights[seen])
            scales[index] = np.sqrt(np.average((values - centres[index]) ** 2, weights=weights[seen]))
    return replace(encoder, centres=tuple(centres), scales=tuple(scales))


def _limit_terms(terms: int, most: int) -> None:
    if terms > most:
        raise InputError(
            Problem(
                "too-many-terms",
                f"The logistic model would have {terms:,} terms; the limit is {most:,}.",
                "Merge levels, or set max_variables under [select].",
            )
        )


class LogisticLearner(Learner):
    """`ridge` penalises each coefficient but the intercept; numbers are standardised first."""

    def __init__(
        self, kinds: Sequence[Kind] | None = None, pairwise: bool = False, ridge: float = 0.0
    ) -> None:
        self.kinds = kinds
        self.pairwise = pairwise
        self.ridge = ridge

    def _design(self, covariates: Floats) -> ModelMatrix:
        blocks = self.encoder_.blocks(covariates)
        pairs = list(combinations(blocks, 2)) if self.pairwise else []
        terms = sum(block.width for block in blocks) + sum(left.width * right.width for left, right in pairs)
        _limit_terms(terms, MAX_TERMS)
        products: list[Block] = [left.crossed(right) for left, right in pairs]
        return ModelMatrix.of([intercept(len(covariates)), *blocks, *products])

    def _solve(self, design: ModelMatrix, member: Floats, weights: Floats) -> None:
        slopes, share = np.zeros(design.width - 1), weights @ member / weights.sum()
        penalty, start = np.r_[0.0, slopes + self.ridge], np.r_[logit(share), slopes]
        self.coefficients_ = fit_logistic(design, member, weights, penalty, start)

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        self.encoder_ = weighted_encoder(covariates, self.kinds_, weights)
        self._solve(self._design(covariates), member, weights)

    def refitter(self, covariates: Floats, member: Floats) -> Callable[[Floats], tuple[Self, Floats]]:
        """The design matrix is built once, unless a ridge makes the fit depend on how it is standardised."""
        prepared = copy(self)
        prepared.kinds_ = self._kinds_of(covariates)
        prepared.encoder_ = Encoder.fit(covariates, prepared.kinds_)
        shared = None if self.ridge and "numeric" in prepared.kinds_ else prepared._design(covariates)

        def refit(weights: Floats) -> tuple[Self, Floats]:
            fitted = copy(prepared)
            if shared is None:
                fitted.encoder_ = weighted_encoder(covariates, fitted.kinds_, weights)
            design = fitted._design(covariates) if shared is None else shared
            fitted._solve(design, member, weights)
            return fitted, expit(design.dot(fitted.coefficients_))

        return refit

    def _propensities(self, covariates: Floats) -> Floats:
        return expit(self._design(covariates).dot(self.coefficients_))

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        mains = term_names(self.encoder_, names)
        terms = main_terms(self.encoder_, names)
        if self.pairwise:
            terms += [f"{a}:{b}" for left, right in combinations(mains, 2) for a in left for b in right]
        return list(zip(terms, self.coefficients_.tolist(), strict=True))
