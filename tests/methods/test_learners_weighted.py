"""The learners beside R's, on weighted rows with nominal and missing covariates."""

import numpy as np
import pandas as pd
import pytest
from pairs import oracle, pair

from svyblend.methods.learners.crf import CRFLearner
from svyblend.methods.learners.ctree import ConditionalTree
from svyblend.methods.learners.gbm import GBMLearner
from svyblend.methods.learners.logistic import LogisticLearner
from svyblend.methods.learners.mboost import MBoostLearner
from svyblend.methods.learners.mob import MOBLearner

EXPECTED, ROWS = oracle("expected_weighted_propensities"), pd.concat(pair("mixed"), ignore_index=True)
KINDS = dict.fromkeys(["age", "income", "household_size"], "numeric")
KINDS |= dict.fromkeys(["race", "education", "internet", "region"], "nominal")
WEIGHT = EXPECTED["weight"].to_numpy()
COPIES = np.ceil(2 * WEIGHT)


def fitted(learner, weights, without=None):
    kinds = {name: kind for name, kind in KINDS.items() if name != without}
    columns = [
        ROWS[name] if kind == "numeric" else ROWS[name].rank(method="dense") - 1
        for name, kind in kinds.items()
    ]
    covariates, member = np.column_stack(columns), ROWS["id"].str.startswith("N")
    return (
        learner.set_params(kinds=list(kinds.values()))
        .fit(covariates, member, weights)
        .predict_proba(covariates)[:, 1]
    )


@pytest.mark.parametrize(
    ("column", "learner", "weights", "without", "tolerance"),
    [
        ("logit", LogisticLearner(), WEIGHT, None, 1e-6),
        ("mboost", MBoostLearner(), WEIGHT, None, 1e-6),
        ("ctree", ConditionalTree(), COPIES, "income", 1e-8),
        ("mob", MOBLearner(depth=2), COPIES, "income", 2e-4),
    ],
)
def test_equals_r(column, learner, weights, without, tolerance):
    np.testing.assert_allclose(fitted(learner, weights, without), EXPECTED[column], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("column", "learner", "weights", "correlation"),
    [
        ("ctree_gaps", ConditionalTree(), COPIES, 0.95),
        ("cforest", CRFLearner(), COPIES, 0.99),
        ("gbm", GBMLearner(), WEIGHT, 0.99),
    ],
)
def test_follows_r_where_missing_numbers_are_treated_differently(column, learner, weights, correlation):
    found = fitted(learner, weights)
    assert np.corrcoef(found, EXPECTED[column])[0, 1] > correlation
    assert found.std() == pytest.approx(EXPECTED[column].std(), rel=0.06)
