"""Pseudo-weights that come from a fitted propensity: tuning it once, and moving it in each replicate."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.core.tables import NONPROBABILITY
from svyblend.core.variables import Variable, covariate_matrix, keyed, selected_covariates
from svyblend.errors import CheckError, Problem
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.balance import Balance
from svyblend.methods.learners.base import Grid, Learner, Setting
from svyblend.methods.learners.sklearn_adapter import BorrowedLearner
from svyblend.methods.odds_step import OddsStep
from svyblend.stages.pseudo_weights.base import PseudoWeightStage, coverage_notes
from svyblend.study.models import MODELS
from svyblend.study.pseudo_weights import ModelSettings

M = TypeVar("M", bound=ModelSettings)


@dataclass(frozen=True)
class PseudoWeights:
    weights: Floats
    uncovered: Flags
    summary: dict[str, float] = field(default_factory=dict)


Finder = Callable[[Weights, Outputs | None], PseudoWeights]


class PropensityStage(PseudoWeightStage[M]):
    criterion = "mean absolute SMD"

    def __init__(self, settings: M, study_seed: int) -> None:
        super().__init__(settings, study_seed)
        self._steps = settings.classifier is None and MODELS[settings.model].flexible and not settings.refit
        self.held = ("tuning", "propensities", "propensity_fit") if self._steps else ("tuning",)

    @abstractmethod
    def from_scores(self, scores: Floats, weights: Weights) -> PseudoWeights:
        """The pseudo-weights, given every row's propensity."""

    def fit_weights(self, weights: Weights) -> Floats:
        """Each row's weight in the fit. A weighted fit scales the raked weights to the sample's size."""
        if not self.settings.weighted_fit:
            return weights.factors
        scaled = weights.raked * (weights.probability_factors.sum() / weights.raked.sum())
        return np.concatenate([scaled, weights.opt_in_factors])

    def grid(self) -> Grid:
        own = {} if self.settings.classifier is not None else MODELS[self.settings.model].grid
        return {**own, **{key: list(dict.fromkeys(values)) for key, values in self.settings.grid.items()}}

    def tuning_runs(
        self, tables: Tables, learner: Learner, matrix: Floats, weights: Weights
    ) -> Iterator[tuple[Setting, float]]:
        """Each setting with its score; the least wins. A model that separates the samples scores NaN."""
        assert learner.kinds is not None
        balance = Balance(matrix.T, learner.kinds, len(weights.raked))
        for setting, scores in learner.candidates(
            matrix, membership(tables), self.fit_weights(weights), self.grid()
        ):
            if separates(*present_scores(scores, weights)):
                yield setting, np.nan
            else:
                yield setting, balance.mean_absolute(weights.raked, self.from_scores(scores, weights).weights)

    def choose(self, tables: Tables) -> Outputs:
        matrix, kinds = covariate_matrix(selected_covariates(tables))
        grid, weights = self.grid(), self.weights_so_far(tables)
        if all(len(values) == 1 for values in grid.values()):
            trials, best = [({key: values[0] for key, values in grid.items()}, np.nan)], 0
        else:
            trials = list(self.tuning_runs(tables, self._learner(kinds), matrix, weights))
            # Rounding sends a tie to the simpler setting, which comes first.
            best = int(np.argmin([np.inf if np.isnan(score) else round(score, 10) for _, score in trials]))
        tuning = {
            "setting": [json.dumps(setting, default=np.generic.item) for setting, _ in trials],
            "criterion": self.criterion,
            "score": [score for _, score in trials],
            "chosen": np.arange(len(trials)) == best,
        }
        held = {"tuning": pd.DataFrame(tuning)}
        if self._steps:
            fit_weights = self.fit_weights(weights)
            held |= _fit_tables(tables, *self._refitter({**tables, **held})(fit_weights))
            held["propensity_fit"] = keyed(tables, slice(None), fit_weight=fit_weights)
        return held

    def weigher(self, tables: Tables) -> Weigher:
        find = self._by_stepping(tables) if self._steps else self._by_refitting(tables)

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            found = find(weights, notes)
            weights = replace(weights, pseudo=found.weights, represented=np.ones(len(weights.raked)))
            if notes is not None:
                notes |= coverage_notes(tables, weights, found.uncovered, **found.summary)
            return weights

        return weigh

    def _by_refitting(self, tables: Tables) -> Finder:
        refit = self._refitter(tables)

        def find(weights: Weights, notes: Outputs | None) -> PseudoWeights:
            learner, scores = refit(self.fit_weights(weights))
            refuse_separation(*present_scores(scores, weights))
            if notes is not None:
                notes |= _fit_tables(tables, learner, scores)
            return self.from_scores(scores, weights)

        return find

    def _by_stepping(self, tables: Tables) -> Finder:
        """The scores are held, and each opt-in row counts for less as its odds rise, as in a refit.

        Moving the scores instead would move rows in and out of each other's kernels, which only adds noise.
        """
        scores = tables["propensities"]["propensity"].to_numpy()
        fitted_with = tables["propensity_fit"]["fit_weight"].to_numpy()
        step = OddsStep(
            *covariate_matrix(selected_covariates(tables)), membership(tables), fitted_with, scores
        )

        def find(weights: Weights, notes: Outputs | None) -> PseudoWeights:
            if notes is not None:
                refuse_separation(*present_scores(scores, weights))
            factors, rows = weights.factors.copy(), weights.samples.opt_in.rows
            factors[rows] /= step(self.fit_weights(weights))[rows]
            return self.from_scores(scores, replace(weights, factors=factors))

        return find

    def _refitter(self, tables: Tables) -> Callable[[Floats], tuple[Learner, Floats]]:
        matrix, kinds = covariate_matrix(selected_covariates(tables))
        setting = json.loads(tables["tuning"]["setting"][tables["tuning"]["chosen"]].iloc[0])
        return self._learner(kinds).set_params(**setting).refitter(matrix, membership(tables))

    def _learner(self, kinds: tuple) -> Learner:
        if self.settings.classifier is not None:
            return BorrowedLearner(self.settings.classifier, kinds, self.seed)
        return MODELS[self.settings.model].build(kinds, self.seed)


def _fit_tables(tables: Tables, learner: Learner, scores: Floats) -> Outputs:
    return {
        "propensities": keyed(tables, slice(None), propensity=scores),
        "model_parameters": parameter_table(learner.parameters, selected_covariates(tables)),
    }


def membership(tables: Tables) -> Floats:
    return (tables["respondents"]["source"] == NONPROBABILITY).to_numpy(np.float64)


def present_scores(scores: Floats, weights: Weights) -> list[Floats]:
    """Each sample's scores, without the rows that a replicate leaves out."""
    return [scores[sample.rows][weights.factors[sample.rows] > 0] for sample in weights.samples]


def separates(probability_scores: Floats, opt_in_scores: Floats) -> bool:
    return bool(probability_scores.max() < opt_in_scores.min())


def refuse_separation(probability_scores: Floats, opt_in_scores: Floats) -> None:
    if separates(probability_scores, opt_in_scores):
        raise CheckError(
            Problem(
                "model-separates",
                "The propensity model tells the two samples apart perfectly, so it can give no weights.",
                "Use fewer covariates or a simpler model, and look for covariates that together reveal the sample.",
            )
        )


def beyond_opt_in(scores: Floats, samples: Samples) -> Flags:
    """The probability rows that are less like the opt-in sample than any of its rows."""
    return scores[samples.probability.rows] < scores[samples.opt_in.rows].min() * (1 - 1e-9)


def parameter_table(
    parameters: Callable[[list[str]], list[tuple[str, float]]], covariates: Sequence[Variable]
) -> pd.DataFrame:
    """Learners know only codes, so they are given marks for names, and the marks are then filled in."""
    orders = [v.common_first() if v.kind == "nominal" else range(len(v.levels)) for v in covariates]

    def fill(mark: re.Match[str]) -> str:
        index = int(mark[1])
        variable = covariates[index]
        return (
            f"{variable.name}[{variable.levels[orders[index][int(mark[2])]]}]" if mark[2] else variable.name
        )

    terms = parameters([f"\0{index}\0" for index in range(len(covariates))])
    named = [re.sub(r"\0(\d+)\0(?:\[(\d+)\])?", fill, term) for term, _ in terms]
    return pd.DataFrame(
        {"term": pd.Series(named, dtype="str"), "value": [float(value) for _, value in terms]}
    )
