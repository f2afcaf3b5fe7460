import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pairs import mixed_study, oracle, pair, rows, small_study, weigh

from svyblend import InputError
from svyblend.methods.raking import Margin, Raker, Rules


def raked(probability, **rake):
    covariates = {next(iter(rake["targets"])).split(":")[0]: "nominal"}
    result = weigh(probability, probability.drop(columns="w"), small_study(covariates, rake=rake))
    return result.tables["raked_weights"]["raked_weight"].to_numpy()


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        ("raked", {}),
        ("linear", {"distance": "linear"}),
        ("logit_bounded", {"distance": "logit", "bounds": [0.8, 1.25]}),
    ],
)
def test_calibration_matches_r(column, keys):
    # The bounds are for the raking; the blend only has to exist.
    result = weigh(*pair("mixed"), mixed_study("kw-main", rake=keys))
    np.testing.assert_allclose(
        result.tables["raked_weights"]["raked_weight"], oracle("expected_calibration")[column], rtol=1e-6
    )


def test_ratios_within_a_cell_survive():
    sample = rows(sex=["m", "m", "f", "f"], w=[1, 3, 1, 1])
    np.testing.assert_allclose(raked(sample, targets={"sex": {"m": 8, "f": 2}}), [2, 6, 1, 1])


def test_small_levels_are_met_and_not_pooled():
    sample = rows(region=["a"] * 2 + ["b"] * 2 + ["c"] * 96, w=1)
    weights = raked(sample, targets={"region": {"a": 0.01, "b": 0.06, "c": 0.93}}, population=1000)
    np.testing.assert_allclose([weights[:2].sum(), weights[2:4].sum()], [10, 60])


def test_crossed_margin():
    sample = rows(sex=list("mmffmf"), age=list("yoyoyo"), w=1)
    weights = raked(sample, targets={"sex:age": {"m:y": 10, "m:o": 20, "f:y": 30, "f:o": 40}})
    np.testing.assert_allclose(weights, [5, 20, 30, 20, 5, 20])


def test_cap_too_low_names_the_level_and_its_reach():
    sample = rows(age=["old"] + ["young"] * 9, w=1)
    with pytest.raises(InputError, match=r"'old' has a target of 50.00, but the most it can reach is 20.00"):
        raked(sample, targets={"age": {"old": 50, "young": 50}}, cap=2)


def test_margins_that_clash_are_named():
    sample = rows(a=list("xxyy"), b=list("ppqq"), c=list("uvuv"), w=1)
    targets = {"c": {"u": 5, "v": 5}, "a": {"x": 5, "y": 5}, "b": {"p": 7, "q": 3}}
    with pytest.raises(InputError, match="margins 'a' and 'b' together"):
        raked(sample, targets=targets)


def test_rows_that_lack_a_raking_variable_keep_their_share():
    sample = rows(sex=["m"] * 12 + ["f"] * 7 + [None], w=1)
    targets = {"sex": {"m": 100, "f": 100}}
    weights = raked(sample, targets=targets, missing="keep-share")
    np.testing.assert_allclose([weights[:12].sum(), weights[12:19].sum(), weights[19]], [95, 95, 10])
    with pytest.raises(InputError, match="1 row"):
        raked(sample, targets=targets)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(["raking", "linear"]))
def test_limits_and_margins_hold_together_whenever_they_can(seed, distance):
    generator = np.random.default_rng(seed)
    solution, start = generator.uniform(0.7, 1.3, 80), generator.lognormal(size=80)
    codes = [generator.permutation(np.arange(80) % levels) for levels in (2, 5, 7)]
    margins = [Margin("m", "abcdefg", np.bincount(own, solution), own) for own in codes]
    weights = Raker(margins, Rules(cap=1.5, floor=0.6, distance=distance), 80)(start, np.ones(80))
    assert 0.6 - 1e-9 <= weights.min() / weights.mean() <= weights.max() / weights.mean() <= 1.5 + 1e-9
    for margin in margins:
        np.testing.assert_allclose(np.bincount(margin.codes, weights), margin.totals, rtol=1e-8)


@pytest.mark.parametrize(("size", "widths"), [(500, (3, 6)), (20_000, (2, 6, 5, 4, 6, 3))])
def test_sweeps_and_newton_agree(size, widths):
    """The larger table is swept several margins at a time."""
    generator = np.random.default_rng(1)
    codes = [generator.integers(-1, levels, size) for levels in widths]
    margins = [Margin("m", "abcdef", np.full(own.max() + 1, 60 / (own.max() + 1)), own) for own in codes]
    start, ones = generator.lognormal(size=size), np.ones(size)
    np.testing.assert_allclose(
        Raker(margins, Rules(), size)(start, ones),
        Raker(margins, Rules(cap=1e6), size)(start, ones),
        rtol=1e-7,
    )
