"""What the area model promises, through the Python call."""

import numpy as np
import pandas as pd
import pytest
from states import (
    OUTCOMES,
    STATES,
    cells,
    coverage,
    draw,
    people,
    samples,
    squared_error,
    study,
    weigh,
    with_truth,
)

import svyblend

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.ThresholdWarning")


@pytest.fixture(scope="module")
def results():
    return [weigh(*samples(seed)) for seed in range(5)]


def scored(results, question, by=("state",), **options):
    return pd.concat([with_truth(each.areas(question, by, **options), by) for each in results])


@pytest.mark.parametrize("question", OUTCOMES)
def test_the_model_beats_the_direct_estimates_and_covers_the_truth(results, question):
    found = scored(results, question)
    assert squared_error(found) < 0.6 * squared_error(found, "direct_estimate")
    assert 0.88 < coverage(found) < 0.995
    assert found["error_ratio"].mean() < 0.5


def test_the_opt_in_sample_helps_although_it_is_biased(results):
    alone = [weigh(samples(seed)[0], None) for seed in range(5)]
    assert squared_error(scored(results, "votes")) < 0.6 * squared_error(scored(alone, "votes"))


@pytest.mark.parametrize("question", OUTCOMES)
@pytest.mark.parametrize("options", [{}, {"population": "weights"}])
def test_areas_add_up_to_the_released_estimates(results, question, options):
    found = results[0].areas(question, ["state", "age"], **options)
    totals = (found["estimate"] * found["population"]).groupby(found["level"], dropna=False, sort=False).sum()
    released = results[0].tables["totals"].query("outcome == @question")
    assert totals.to_numpy() == pytest.approx(released["estimate"].to_numpy(), rel=1e-6)


def test_crossed_groups_are_covered(results):
    found = scored(results, "votes", ("state", "age"))
    assert found["group"].iloc[:2].tolist() == ["S00:middle", "S00:old"]
    assert len(found) == 5 * 2 * 120 and 0.9 < coverage(found) < 0.995
    pd.testing.assert_frame_equal(results[0].areas("votes", "state:age"), found[:240].drop(columns="truth"))


def test_areas_with_no_respondents_get_wide_intervals_that_cover():
    empty = STATES[::3]
    found = scored(
        [weigh(*(s[~s["state"].isin(empty)] for s in samples(seed))) for seed in range(2)], "votes"
    )
    without, others = found[found["n"] == 0], found[found["n"] > 0]
    assert set(without["group"]) == set(empty) and without["direct_estimate"].isna().all()
    assert without["se"].min() > 1.4 * others["se"].mean() and coverage(without) > 0.85


def test_predictors_from_a_file_sharpen_the_estimates(results):
    known = people().groupby("state")[["past_vote", "region"]].first().reset_index()
    known = known.assign(name=known["state"] + " in full").sample(frac=1, random_state=0)
    plain, helped = scored(results, "votes"), scored(results, "votes", predictors=known)
    assert squared_error(helped) < 0.8 * squared_error(plain) and coverage(helped) > 0.88


def test_a_vendor_whose_bias_differs_by_area_does_little_harm():
    wild = dict(zip(STATES, np.random.default_rng(0).normal(0, 1.5, len(STATES)), strict=True))
    pull = np.exp(people()["state"].map(wild) * (people()["votes"] == "yes"))
    errors = {}
    for name, section in (("apart", {"vendor": "vendor"}), ("pooled", {})):
        found = []
        for seed in range(2):
            probability, good = samples(seed, (600, 2000))
            both = pd.concat([good.assign(vendor="good"), draw(2000, seed + 7, pull).assign(vendor="bad")])
            opt_in = both.assign(id=np.arange(len(both)))
            found.append(weigh(probability, opt_in, nonprobability=section))
        errors[name] = squared_error(scored(found, "votes"))
    assert errors["apart"] < 0.8 * errors["pooled"]


def test_informative_weights_count():
    """Half the states oversample voters threefold, and the weights say so."""
    chances = 1 + 2 * ((people()["votes"] == "yes") & (people()["state"] < "S20"))
    rows = draw(4000, 0, chances)
    rows["base"] /= (1 + 2 * ((rows["votes"] == "yes") & (rows["state"] < "S20"))) / chances.mean()
    found = with_truth(weigh(rows, None).areas("votes", "state")).query("level == 'yes'")
    gaps = (found["estimate"] - found["truth"]).groupby(found["group"] < "S20").mean()
    assert gaps.abs().max() < 0.05  # Unweighted, one gap would be 0.25.


def test_clusters_count():
    """Towns differ greatly in trust, and the sample lies in four towns of each state."""
    towns = people().drop_duplicates("town").groupby("state").sample(4, random_state=0)["town"]
    rows = draw(3000, 0, people()["town"].isin(towns).astype(float))
    known, unknown = (
        with_truth(weigh(rows, None, **keys).areas("trusts", "state"))
        for keys in ({"probability": {"weight": "base", "psu": "town"}}, {})
    )
    assert coverage(known) > 0.87 > 0.8 > coverage(unknown)
    assert squared_error(known) < 0.7 * squared_error(unknown)


def test_an_opt_in_sample_alone_shows_how_areas_differ():
    rows = samples()[1]
    result = weigh(None, rows.assign(height=rows["state"].str[1:].astype(int) * 100 + rows["score"] / 100))
    found = with_truth(result.areas("score", "state"))
    assert np.corrcoef(found["estimate"], found["truth"])[0, 1] > 0.8
    assert np.ptp(result.areas("height", "state")["estimate"]) > 0.7 * 3900


def test_a_question_that_only_the_opt_in_sample_was_asked():
    probability, opt_in = samples()
    found = with_truth(weigh(probability.drop(columns="score"), opt_in).areas("score", "state"))
    assert np.corrcoef(found["estimate"], found["truth"])[0, 1] > 0.8 and coverage(found) > 0.9


def test_a_filtered_question_is_estimated_for_those_who_were_asked():
    asked = [rows.assign(score=rows["score"].where(rows["college"] == "yes")) for rows in samples()]
    found = with_truth(weigh(*asked).areas("score", "state"), among="college == 'yes'")
    graduates = cells().query("college == 'yes'").groupby("state")["people"].sum()
    assert found["population"].to_numpy() == pytest.approx(graduates.to_numpy(), rel=0.03)
    assert coverage(found) > 0.85


def test_interactions_enter_where_the_data_bear_them():
    both = [rows.assign(odd=(rows["age"] == "old") ^ (rows["college"] == "yes")) for rows in samples()]
    result = weigh(*both, areas={"by": "state"}, outcomes={"odd": "nominal", "votes": "nominal"})
    terms = result.tables["area_components"].groupby("outcome")["term"].agg(set)
    assert "age:college" in terms["odd"] - terms["votes"]
    truth = (people()["age"] == "old") ^ (people()["college"] == "yes")
    found = result.tables["area_estimates"].query("outcome == 'odd'")["estimate"].to_numpy()[len(STATES) :]
    assert found == pytest.approx(truth.groupby(people()["state"]).mean().to_numpy(), abs=0.03)


def test_a_check_fires_when_the_model_does_not_help():
    """The states differ so much that each one's own respondents say all there is to say."""
    rows = draw(4000, 0)
    rows["score"] += rows["state"].map(dict(zip(STATES, np.arange(40) * 7 % 40 * 20.0, strict=True)))
    with pytest.warns(svyblend.ThresholdWarning, match=r"area_error \(score\)"):
        result = weigh(rows, None, None, covariates={}, areas={"by": "state"})
    status = result.checks.query("check == 'area_error'").set_index("subject")["status"]
    assert status["score"] == "warning"
    with pytest.warns(svyblend.ThresholdWarning, match="area_error"):
        result.areas("score", "state")


def test_answers_that_nobody_or_everybody_gave():
    both = [rows.assign(votes="yes", approval=rows["approval"].replace("fair", "poor")) for rows in samples()]
    found = (
        weigh(*both, areas={"by": "state"})
        .tables["area_estimates"]
        .set_index(["outcome", "level"])
        .sort_index()
    )
    assert found.loc["votes", "estimate"].tolist() == pytest.approx([1] * 40)
    assert (found.loc[("approval", "fair"), "estimate"] == 0).all()
    assert (
        found.loc[("approval", "fair"), "se"].isna().all()
        and found.loc[("approval", "good"), "se"].notna().all()
    )


def test_a_number_that_the_variables_explain_exactly():
    years = {"young": 25.5, "middle": 45.5, "old": 70.5}
    found = weigh(*(rows.assign(years=rows["age"].map(years)) for rows in samples())).areas("years", "state")
    truth = people()["age"].map(years).groupby(people()["state"]).mean()
    assert found["estimate"].to_numpy() == pytest.approx(truth.to_numpy(), abs=0.01)


def test_the_stage_equals_the_call_and_changes_no_weight(results):
    shuffled = [rows.sample(frac=1, random_state=1) for rows in (*samples(), cells())]
    staged = weigh(*shuffled, areas={"by": "state", "outcomes": "approval"})
    pd.testing.assert_frame_equal(staged.weights, results[0].weights)
    called = results[0].areas("approval", "state").drop(columns="error_ratio")
    pd.testing.assert_frame_equal(staged.tables["area_estimates"], called)


def test_microdata_give_what_their_cells_do(results):
    microdata = people()[["state", "age", "college", "region"]]
    keys = study() | {"reference": {"sampled": False}}
    found = svyblend.weight(*samples(), keys, microdata).areas("votes", "state")
    pd.testing.assert_frame_equal(found, results[0].areas("votes", "state"), rtol=1e-6)


def test_a_mean_follows_its_units(results):
    rescaled = weigh(*(rows.assign(score=rows["score"] * 1000 + 5) for rows in samples()))
    found, plain = (each.areas("score", "state") for each in (rescaled, results[0]))
    assert found["estimate"].to_numpy() == pytest.approx(plain["estimate"] * 1000 + 5)
    assert found["se"].to_numpy() == pytest.approx(plain["se"] * 1000)
