"""The mixed model against lme4, and its algebra against dense matrices."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svyblend.errors import CheckError
from svyblend.methods.areas import mixed_model
from svyblend.methods.areas.matrix import AreaMatrix, Hessian
from svyblend.methods.areas.mixed_model import MixedModel, Prior
from svyblend.methods.model_matrix import Block, intercept

ORACLES = Path(__file__).parents[1] / "oracles"
DATA = pd.read_csv(ORACLES / "multilevel.csv")
LME4 = json.loads((ORACLES / "expected_multilevel.json").read_text())
FLAT, FIXED = Prior(0.5, 1e3), Prior(1e4)


def lme4_model(logistic, prior=FLAT):
    """y ~ x + wealth + (1 | age) + (1 | job) + (1 | area) + (1 | area:sex), where wealth is the area's."""
    codes = {name: DATA[name].to_numpy() - 1 for name in ("age", "job", "area", "sex")}
    common = [intercept(len(DATA)), Block.of_numbers(DATA.x.to_numpy())]
    common += [Block(codes["age"], 12), Block(codes["job"], 15)]
    predictors = np.zeros((40, 3, 1))
    predictors[codes["area"], 0, 0] = DATA.wealth
    design = AreaMatrix.of(common, [intercept(len(DATA)), Block(codes["sex"], 2)], codes["area"], predictors)
    components = np.array([0, 0, *[1] * 12, *[2] * 15, 0, *[3, 4, 4] * 40])
    response, weights = (DATA.yes, DATA.copies) if logistic else (DATA.amount, np.ones(len(DATA)))
    arrays = (np.asarray(column, float) for column in (response, weights))
    return MixedModel(design, components, [FIXED, *[prior] * 4], *arrays, logistic)


@pytest.mark.parametrize(("name", "tolerance"), [("lmer", 1e-4), ("glmer_restricted", 1e-4), ("glmer", 0.03)])
def test_effects_and_variance_components_agree_with_lme4(name, tolerance):
    fit, expected = lme4_model(logistic=name != "lmer").fit(tolerance=1e-8), LME4[name]
    effects, components = fit.mode.effects, fit.model.components
    errors = np.sqrt(fit.mode.hessian.packed_inverse()[1] * fit.dispersion)

    assert fit.sds[1:] == pytest.approx(expected["sds"], abs=tolerance)
    assert np.sqrt(fit.dispersion) == pytest.approx(expected["residual_sd"], abs=tolerance)
    assert effects[components == 0] == pytest.approx(expected["fixed"], abs=tolerance)
    assert errors[components == 0] == pytest.approx(expected["fixed_se"], abs=tolerance)
    for component, term in enumerate(["age", "job", "area"], 1):
        assert effects[components == component] == pytest.approx(expected["effects"][term], abs=2 * tolerance)


def test_the_packed_algebra_is_that_of_the_dense_matrix():
    generator, rows = np.random.default_rng(0), 200
    common = [intercept(rows), Block(generator.integers(-1, 4, rows), 4, generator.normal(size=rows))]
    local = [intercept(rows), Block(generator.integers(-1, 2, rows), 2, generator.normal(size=rows))]
    design = AreaMatrix.of(common, local, generator.integers(6, size=rows), generator.normal(size=(7, 3, 2)))
    size, weights = design.stored.width, generator.random(rows)
    dense, precisions = np.column_stack([design.dot(unit) for unit in np.eye(size)]), generator.random(size)
    inverse = np.linalg.inv(dense.T * weights @ dense + np.diag(precisions))

    hessian = Hessian(design.gram(weights), precisions, design.common)
    packed, diagonal = hessian.packed_inverse()
    root = hessian.correlate(np.eye(size))
    assert design.totals(weights) == pytest.approx(weights @ dense)
    assert hessian.solve(np.eye(size)) == pytest.approx(inverse)
    assert root @ root.T == pytest.approx(inverse)
    assert hessian.log_determinant == pytest.approx(-np.linalg.slogdet(inverse)[1])
    assert diagonal == pytest.approx(inverse.diagonal())
    assert design.quadratic_forms(packed) == pytest.approx((dense @ inverse @ dense.T).diagonal())


def test_draws_carry_the_uncertainty_of_the_variance_components():
    """Six groups leave their variance uncertain. The posterior of an empty seventh is known by quadrature."""
    generator, groups = np.random.default_rng(1), np.repeat(np.arange(6), 30)
    response = generator.normal(size=6)[groups] + generator.normal(size=len(groups))
    design = AreaMatrix.of([intercept(len(groups))], [intercept(len(groups))], groups, np.empty((7, 1, 0)))
    priors = [FIXED, Prior(0.5, 1.0)]
    model = MixedModel(design, np.array([0, *[1] * 7]), priors, response, np.ones(len(groups)), False)
    modes = [model.mode(np.array([np.log(FIXED.median), log_sd])) for log_sd in np.linspace(-3, 3, 61)]
    heights = np.array([model.log_posterior(m.log_sds, m.penalised_deviance, m.hessian) for m in modes])
    variances = [np.exp(2 * m.log_sds[1]) * model.dispersion(m.penalised_deviance) for m in modes]
    exact = np.average(variances, weights=np.exp(heights - heights.max()))

    fit = model.fit()
    assert fit.draws(40_000, 1000, generator)[-1].var() == pytest.approx(exact, rel=0.1)
    assert exact > 1.3 * fit.sds[1] ** 2


def test_leaving_rows_out_is_a_refit_without_them():
    model, rows = lme4_model(logistic=False), np.arange(len(DATA)) % 5 == 0
    fit = model.fit()
    moved = fit.mode.effects + fit.without(rows)
    model.weights = model.weights * ~rows
    assert moved == pytest.approx(model.mode(fit.mode.log_sds).effects, abs=1e-8)


def test_a_fit_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(mixed_model, "MAX_STEPS", 2)
    with pytest.raises(CheckError, match="did not converge"):
        lme4_model(logistic=True).fit()
