"""One multilevel regression, poststratified to the groups.

An answer with levels is a series of *steps*: at step k, those who gave no earlier level either give level k or go
on. Each step is a logistic model. An ordered answer's steps share their effects, each multiplied by the share of
people who reach the step, which is the proportional odds model to first order.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from svyblend.methods.areas.design_weights import design_effects
from svyblend.methods.areas.layout import Layout, divide
from svyblend.methods.areas.mixed_model import Fit, MixedModel
from svyblend.methods.areas.terms import Term, borne_interactions, model_matrix, model_terms, priors
from svyblend.methods.arrays import Floats, Ints

NEARLY_NONE = 1e-12


@dataclass(frozen=True)
class Observations:
    """A row for each respondent at each step that it reaches."""

    respondents: Ints
    steps: Ints
    response: Floats
    loadings: Floats
    logistic: bool

    @classmethod
    def of_numbers(cls, values: Floats) -> "Observations":
        return cls(np.arange(len(values)), np.zeros(len(values), np.int32), values, np.ones(1), False)

    @classmethod
    def of_levels(cls, levels: Ints, respondents: Ints, steps: int) -> "Observations":
        """Levels from `steps` up count as one, the last."""
        step, place = np.nonzero(np.arange(steps)[:, None] <= levels[respondents])
        reaching = np.bincount(step) / len(respondents)
        return cls(
            respondents[place], step, (levels[respondents[place]] == step).astype(float), reaching, True
        )

    def information(self) -> Floats:
        """At each step, Σ p(1 − p) with one p for all. A number counts as a share of a half does."""
        counts = np.bincount(self.steps)
        shares = np.bincount(self.steps, self.response) / counts if self.logistic else 0.5
        return counts * shares * (1 - shares)


@dataclass(frozen=True)
class Step:
    """The groups' figures on the scale of the link: at the effects' mode, and their slopes in the effects."""

    at_mode: Floats
    slopes: sparse.csr_array


class Regression:
    def __init__(self, layout: Layout, observations: Observations, weights: Floats) -> None:
        """`weights` are the respondents' likelihood weights, before the clusters count."""
        self.layout, self.observations = layout, observations
        self.terms = model_terms(layout, observations.information() / layout.count)

        # A first fit, at the priors' medians, shows which interactions the data bear and how much the PSUs matter.
        model = self._model(self.terms, weights)
        mode, place = model.mode(model.prior_mean, tolerance=0.1), model.design.first_slope
        scale = np.sqrt(model.dispersion(mode.penalised_deviance)) or 1.0
        interactions = borne_interactions(layout, *self._scores(model, mode.effects, scale))
        without_areas = np.where(np.arange(len(mode.effects)) < model.design.common, mode.effects, 0)
        inflation = design_effects(layout, *self._scores(model, without_areas, scale))
        if interactions or inflation.max() > 1:
            self.terms += interactions
            model = self._model(self.terms, weights / inflation)
        self.fit: Fit = model.fit(np.insert(mode.effects, place, np.zeros(model.design.first_slope - place)))

    def _model(self, terms: list[Term], weights: Floats) -> MixedModel:
        rows = self.observations
        design, components = model_matrix(
            terms, self.layout.areas, rows.respondents, rows.steps, rows.loadings
        )
        return MixedModel(
            design,
            components,
            priors(terms, rows.logistic),
            rows.response,
            weights[rows.respondents],
            rows.logistic,
        )

    def _scores(self, model: MixedModel, effects: Floats, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """Each respondent's score and information for an effect that the steps share."""
        rows, linear = self.observations, model.design.dot(effects)
        fitted, loadings = expit(linear) if rows.logistic else linear, rows.loadings[rows.steps]
        scores = model.weights * loadings * (rows.response - fitted) / scale
        information = model.weights * loadings**2 * model.variances(fitted)
        count = self.layout.count
        return np.bincount(rows.respondents, scores, count), np.bincount(rows.respondents, information, count)

    def moved(self, steps: list[Step], moves: Floats) -> list[Floats]:
        """For each step, groups × the columns of `moves`, which are changes in the effects."""
        spread = self.fit.model.design.spread(moves)
        return [step.at_mode[:, None] + step.slopes @ spread for step in steps]

    def poststratify(self, totals: Floats) -> tuple[list[Step], Floats]:
        """The steps, for cells with these populations; and the populations that go on after the last step.

        A group's share is h = Σ Nᵢpᵢ / Σ Nᵢ over its cells. Its logit is close to linear in the effects, with slopes
        Σ Nᵢpᵢ(1 − pᵢ)zᵢ / (h(1 − h) Σ Nᵢ), so the cells are passed over once and not once a draw.
        """
        layout, loadings, steps = self.layout, self.observations.loadings, []
        cells = np.arange(len(totals))
        groups = layout.groups.codes[layout.count :]
        for step in range(len(loadings)):
            places = np.full(len(cells), step, np.int32)
            design = model_matrix(self.terms, layout.areas, cells + layout.count, places, loadings)[0]
            fitted = design.dot(self.fit.mode.effects)
            if self.observations.logistic:
                fitted = expit(fitted).clip(NEARLY_NONE, 1 - NEARLY_NONE)
            shares = divide(totals, layout.group_totals(totals)[groups])
            means = layout.group_totals(shares * fitted)
            shares *= divide(self.fit.model.variances(fitted), self.fit.model.variances(means)[groups])
            slopes = (
                sparse.csr_array((shares, (groups, cells)), (len(means), len(cells)))
                @ design.stored.to_sparse()
            )
            if self.observations.logistic:
                means, totals = logit(means.clip(NEARLY_NONE)), totals * (1 - fitted)
            steps.append(Step(means, slopes))
        return steps, totals
