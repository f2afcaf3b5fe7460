import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pairs import EDUCATION, MIXED_COVARIATES, measure, mixed_study, oracle, pair, rows, small_study, weigh

from svyblend import InputError
from svyblend.methods.gower import nearest, scale_to_ranges

TIED = dict.fromkeys(["age_group", "sex", "race", "region"], "nominal") | {"education": EDUCATION}


@pytest.mark.parametrize(("case", "covariates"), [("mixed", MIXED_COVARIATES), ("tied", TIED)])
def test_distances_and_donors_match_r(case, covariates):
    expected = oracle("expected_gower").set_index("id")
    donors = expected[f"{case}_donors"].str.split().map(set)
    study = mixed_study("matching") | {"covariates": covariates}
    drawn = weigh(*pair("mixed"), study).tables["matches"].set_index("id")
    np.testing.assert_allclose(drawn["distance"], expected[f"{case}_distance"], atol=1e-9)
    assert all(donor in allowed for donor, allowed in zip(drawn["donor_id"], donors, strict=True))
    shared = weigh(*pair("mixed"), study | {"pseudo_weights": {"ties": "share"}}).tables["matches"]
    assert [set(group) for _, group in shared.groupby("id")["donor_id"]] == donors.tolist()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 12), st.sampled_from([0, 0.3]))
def test_search_equals_brute_force(seed, width, missing):
    generator = np.random.default_rng(seed)
    kinds = generator.choice(["nominal", "ordinal", "numeric"], width).tolist()
    values = np.column_stack(
        [generator.normal(size=400) if kind == "numeric" else generator.integers(0, 4, 400) for kind in kinds]
    ).astype(float)
    values[generator.random(values.shape) < missing] = np.nan
    importance, scaled = generator.uniform(0.1, 3, width), scale_to_ranges(values, kinds)
    found = nearest(scaled[:100], scaled[100:], kinds, importance)
    parts = np.minimum(np.abs(scaled[:100, None] - scaled[None, 100:]), 1)
    counted = ~np.isnan(parts) @ importance
    distances = np.where(counted > 0, np.nan_to_num(parts) @ importance / counted.clip(1e-9), 1)
    np.testing.assert_allclose(found.distances, distances.min(axis=1), atol=1e-12)
    expected = np.argwhere(distances <= distances.min(axis=1, keepdims=True) + 1e-12)
    assert sorted(zip(*found.pairs(), strict=True)) == list(map(tuple, expected))


def test_negative_constant_and_nominal_columns():
    scaled = scale_to_ranges(np.array([[-4.0], [-2], [0]]), ["numeric"])
    assert nearest(scaled[1:], scaled[:1], ["numeric"], np.ones(1)).distances.tolist() == [0.5, 1]
    for kind, column, expected in (("numeric", [3.0, 3, 3], [0, 0]), ("nominal", [0.0, 0, 5], [0, 1])):
        scaled = scale_to_ranges(np.array(column)[:, None], [kind])
        assert nearest(scaled[1:], scaled[:1], [kind], np.ones(1)).distances.tolist() == expected


def test_ties_follow_the_ids_and_the_seed_and_not_the_row_order():
    donors, recipients = rows(x=["a"] * 3, w=[1, 10, 100]), rows(x=["a"] * 6)
    study = small_study({"x": "nominal"})
    first = weigh(donors, recipients, study).weights
    assert first.equals(weigh(donors[::-1], recipients.sample(frac=1, random_state=1), study).weights)
    draws = {
        tuple(
            weigh(donors, recipients, small_study({"x": "nominal"}, study={"seed": seed})).weights["weight"]
        )
        for seed in range(4)
    }
    assert len(draws) > 1


def test_composite_follows_the_paper():
    donors = rows(x=[0, 10, 10.5, 100], w=[4, 6, 3, 5])
    result = weigh(donors, rows(x=[0, 1, 10]), small_study({"x": "numeric"}))
    matched, pseudo = 10**2 / (4**2 + 6**2), 10**2 / (2**2 + 2**2 + 6**2)
    share = matched / (matched + pseudo)
    expected = [4 * share, 6 * share, 3, 5, *(np.array([2, 2, 6]) * (1 - share))]
    np.testing.assert_allclose(result.weights["weight"], expected)
    summary = result.tables["pseudo_weight_summary"]
    assert measure(summary, "unmatched_share") == pytest.approx(8 / 18)
    assert measure(summary, "uncovered_share") == pytest.approx(5 / 18)


def test_lambda_can_be_set():
    study = small_study({"x": "numeric"}, composite={"probability_share": 0.25})
    result = weigh(rows(x=[0, 1], w=[4, 8]), rows(x=[0, 1]), study)
    np.testing.assert_allclose(result.weights["weight"], [1, 2, 3, 6])


def test_classes_and_variable_weights_steer_the_match():
    donors, recipients = (
        rows(sex=["f", "m"], a=[0, 1], b=[0, 1], w=1),
        rows(sex=["m", "f"], a=[0, 1], b=[0, 1]),
    )
    covariates = {"sex": "nominal", "a": "numeric", "b": "numeric"}

    def matched(**keys):
        result = weigh(donors, recipients, small_study(covariates, pseudo_weights=keys))
        return result.tables["matches"]["donor_id"].tolist()

    assert matched() == ["0000", "0001"]
    assert matched(classes=["sex"]) == matched(variable_weights={"sex": 3}) == ["0001", "0000"]
    with pytest.raises(InputError, match="no probability row to match"):
        weigh(
            donors,
            recipients.assign(sex=["m", "x"]),
            small_study(covariates, pseudo_weights={"classes": "sex"}),
        )


def test_ranking_keeps_the_covariates_that_predict_membership():
    generator = np.random.default_rng(2)
    probability, opt_in = (rows(**{f"x{k}": generator.normal(size=600) for k in range(22)}) for _ in range(2))
    probability["region"], opt_in["region"] = (
        generator.choice(list("abcd"), 600, p=shares) for shares in ([0.25] * 4, [0.05, 0.45, 0.05, 0.45])
    )
    covariates = {f"x{k}": "numeric" for k in range(22)} | {"region": "nominal"}
    result = weigh(probability.assign(w=1), opt_in.assign(x21=opt_in["x21"] + 1), small_study(covariates))
    ranking = result.tables["feature_ranking"]
    assert set(ranking["variable"][:2]) == {"region", "x21"}
    assert ranking["selected"].tolist() == [True] * 20 + [False] * 3
