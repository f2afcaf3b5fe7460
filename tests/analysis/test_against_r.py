"""R survey's results on the exported design. `tests/analysed.py` stores them."""

import json

import numpy as np
import pytest
from pairs import ORACLES

from svyblend.analysis.quantiles import Quantiles

R = json.loads((ORACLES / "expected_analyses.json").read_text())
LOGISTIC = "smoker ~ age + sex + region"


def in_groups(frame):
    return frame[frame["by"].notna()]


def contrast(result):
    def means(data, weights):
        return (data["hours_online"] * weights).groupby(data["region"]).sum() / weights.groupby(
            data["region"]
        ).sum()

    estimate, covariance = result.replicate(means)
    signs = np.array([1, -1, 0, 0])
    return {"estimate": [signs @ estimate], "se": [np.sqrt(signs @ covariance @ signs)]}


CASES = {
    "domain_means": lambda r: in_groups(r.estimate("hours_online", by="region")),
    "domain_shares": lambda r: in_groups(r.estimate("smoker", "region", "age >= 40")).query("level == '1'"),
    "contrast": contrast,
    "ratio": lambda r: r.ratio("income", "household_size"),
    "domain_ratios": lambda r: in_groups(r.ratio("income", "household_size", by="sex")),
    "correlation": lambda r: r.correlation("age", "hours_online"),
    "gaussian": lambda r: r.regress("hours_online ~ log(income) + age * sex"),
    "binomial": lambda r: r.regress(LOGISTIC, "binomial"),
    "poisson": lambda r: r.regress("household_size ~ age + region", "poisson"),
    "effects": lambda r: r.model(LOGISTIC, "binomial").marginal_effects().head(2),
}


@pytest.mark.parametrize("case", CASES)
def test_estimates_and_errors_are_rs(result, case):
    found = CASES[case](result)
    for column in ("estimate", "se"):
        np.testing.assert_allclose(found[column], R[case][column], rtol=1e-6)


def test_rao_and_scotts_test_is_rs(result):
    for (question, by), expected in zip(
        [("smoker", "sex"), ("education", "internet")], R["rao_scott"], strict=True
    ):
        found = result.crosstab(question, by).tests[["f", "df", "denominator_df", "p"]]
        np.testing.assert_allclose(found, [expected], rtol=1e-6)


def test_the_wald_test_is_rs_with_korn_and_graubards_adjustment(result):
    found = result.model(LOGISTIC, "binomial").tests().iloc[-1]
    assert (found["term"], found["df"], found["denominator_df"]) == ("region", 3, 26)
    assert found["f"] == pytest.approx(R["wald"][0] * 26 / 28, rel=1e-6)


def test_quantiles_and_their_intervals_are_rs(result):
    questions = result._questionnaire.selection(["household_size", "hours_online"], None, None)
    found = Quantiles(result._engine, *questions, [0.25, 0.5, 0.75]).rows()
    expected = np.array(R["quantiles"], object)
    expected = np.where(np.isin(expected, ["NaN", "NA"]), np.nan, expected).astype(float)
    ours = np.column_stack([found[name] for name in ("estimate", "lower", "upper", "se")])
    np.testing.assert_allclose(ours, expected, rtol=1e-6)
