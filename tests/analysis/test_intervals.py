"""Groups' degrees of freedom, quantiles of whole numbers, the reliability flag, and gains."""

import numpy as np
import pytest
from pairs import overall, rows, small_study, weigh
from scipy import stats

from svyblend.methods.inference import Inference
from svyblend.methods.reliability import unreliable_shares


def clustered(group_psus, opt_in_answers):
    generator = np.random.default_rng(1)
    psu = np.arange(960) // 30
    probability = rows(x=generator.normal(size=960), w=10, psu=psu, stratum=psu // 2)
    probability["y"] = generator.normal(size=960) + generator.normal(size=32)[psu] / 3
    probability["g"] = np.where(np.isin(psu, group_psus), "in", "out")
    opt_in = rows(x=generator.normal(size=900), g=["in"] * 60 + ["out"] * 840)
    if opt_in_answers:
        opt_in["y"] = generator.normal(size=900)
    design = {"probability": {"strata": "stratum", "psu": "psu"}, "variance": {"replicates": 100}}
    study = small_study(
        {"x": "numeric"}, "ipsw-main", outcomes={"y": "numeric"}, estimates={"by": "g"}, **design
    )
    return weigh(probability, opt_in, study)


@pytest.mark.parametrize(
    ("psus", "opt_in_answers", "freedom"),
    [([0, 1], False, 1), ([0, 2], True, 1), ([0, 1, 2, 3, 4], False, 2)],
)
def test_a_group_in_few_psus_has_its_own_degrees_of_freedom(psus, opt_in_answers, freedom):
    result = clustered(psus, opt_in_answers)
    group = result.estimates.query("group == 'in'").iloc[0]
    assert group["upper"] - group["estimate"] == pytest.approx(stats.t.ppf(0.975, freedom) * group["se"])
    assert group["unreliable"]
    assert overall(result, "y")["degrees_of_freedom"] == 16
    assert not overall(result, "y")["unreliable"]
    gap = result.tables["differences"].iloc[0]
    assert gap["upper"] - gap["estimate"] > stats.t.ppf(0.975, 12) * gap["se"]


def test_supplied_replicates_show_how_few_psus_a_group_lies_in():
    psu = np.arange(320) // 10
    frame = rows(w=10.0, y=np.random.default_rng(4).normal(size=320), g=np.where(psu < 3, "in", "out"))
    frame = frame.assign(**{f"rep{each}": 10 * (psu != each) * 32 / 31 for each in range(32)})
    study = {"probability": {"weight": "w", "replicate_weights": "rep*"}, "variance": {"scheme": "jk1"}}
    assert weigh(frame, None, study).estimate("y", "g")["degrees_of_freedom"].tolist() == [31, 2, 28]


def test_a_group_in_one_psu_has_no_standard_error():
    group = clustered([5], False).estimates.query("group == 'in'").iloc[0]
    assert np.isnan(group["se"]) and group["unreliable"]


def simple(values, kind="nominal", opt_in_values=None, **estimates):
    generator = np.random.default_rng(2)
    probability, opt_in = (
        rows(x=generator.normal(size=len(values)), w=1, y=values),
        rows(x=generator.normal(size=600)),
    )
    if opt_in_values is not None:
        opt_in["y"] = opt_in_values
    study = small_study({"x": "numeric"}, "ipsw-main", outcomes={"y": kind}, estimates=estimates)
    return weigh(probability, opt_in, study | {"variance": {"method": "jackknife"}})


def test_a_quantile_of_whole_numbers_has_an_interval():
    result = simple(
        np.repeat([8, 9, 10, 11, 12], [60, 80, 120, 36, 104]), "numeric", quantiles=[0.5, 0.75, 0.95]
    )
    found = result.tables["quantiles"].set_index("quantile")
    assert found[["lower", "estimate", "upper"]].to_numpy().tolist() == [
        [10, 10, 11],
        [11, 12, 12],
        [12, 12, 12],
    ]
    assert found["se"][0.5] == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("events", "size", "flagged"),
    [(9, 100, True), (20, 40, True), (400, 400, True), (12, 100, False), (25, 50, False)],
)
@pytest.mark.parametrize("confidence", [0.95, 0.8])
def test_shares_are_flagged_by_the_nchs_standard_at_any_confidence(events, size, flagged, confidence):
    result = simple(["a"] * events + ["b"] * (size - events), confidence=confidence)
    assert overall(result, "y", "a")["unreliable"] == flagged


def test_the_quick_bounds_agree_with_clopper_and_pearson():
    generator = np.random.default_rng(3)
    sizes, shares = np.exp(generator.uniform(1, 9, 20_000)), generator.beta(0.5, 3, 20_000).clip(1e-6, 0.5)
    events, others = shares * sizes, (1 - shares) * sizes
    widths = stats.beta.ppf(0.975, events + 1, others) - stats.beta.ppf(0.025, events, others + 1)
    expected = (widths >= 0.3) | ((widths > 0.05) & (widths > 1.3 * shares))
    many = np.full(len(sizes), 1e5)
    assert (unreliable_shares(shares, sizes, many, many) == expected).all()


@pytest.mark.parametrize(
    ("kind", "values", "opt_in_values"),
    [
        ("nominal", ["rare"] + ["usual"] * 199, ["rare"] * 90 + ["usual"] * 510),
        ("numeric", [0.1] * 200, [0.1] * 600),
        ("numeric", [50] + [0] * 199, [50] * 20 + [0] * 580),
        ("nominal", ["usual"] * 200, ["usual"] * 600),
    ],
)
def test_an_answer_that_barely_varies_gives_no_gain(kind, values, opt_in_values):
    result = simple(values, kind, opt_in_values)
    assert (
        result.tables["gains"][["probability_effective_size", "effective_size", "gain"]].isna().all(axis=None)
    )
    assert "took the effective sample size" not in result._repr_html_()


@pytest.mark.parametrize("size", [40, 100, 1000])
def test_rare_and_nearly_unanimous_answers_are_covered(size):
    """Wilson's own interval falls to 84% where a sixth of a case is expected."""
    cases = np.arange(size + 1)
    lower, upper = Inference(np.ones(1), 1e6, 0.95).share_interval(cases / size, np.full(size + 1, size))
    rare = np.linspace(0.01, 6, 600)[:, None] / size
    truths = np.r_[rare, 1 - rare]
    coverage = (stats.binom.pmf(cases, size, truths) * ((lower <= truths) & (truths <= upper))).sum(axis=1)
    assert coverage.min() > 0.92


def test_a_share_with_no_error_has_an_interval_of_no_width():
    bounds = Inference(np.ones(1), 30, 0.95).share_interval(np.array([0.25]), np.array([np.inf]))
    assert np.ravel(bounds).tolist() == [0.25, 0.25]
