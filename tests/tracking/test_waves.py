"""A tracker through the Python call."""

import datetime

import numpy as np
import pandas as pd
import pytest
from pairs import weigh
from waves import BIASES, QUESTIONS, TRUTH, people, samples, series, study, yes

import svyblend
from svyblend.history import series_order, waves_before
from svyblend.planning import Request, plan_cases


@pytest.fixture(scope="module")
def history():
    return series(np.random.default_rng(0), 7)


@pytest.fixture
def generator():
    return np.random.default_rng(1)


def ratio(rows, truth=TRUTH):
    return ((rows["estimate"] - truth) ** 2).mean() / (rows["probability_se"] ** 2).mean()


def test_the_weights_gain_on_undeclared_questions_and_in_groups(history):
    for by in (None, "age"):
        rows = pd.concat([yes(result, by) for result in history[3:]])
        assert ratio(rows) < 0.6 and (rows["se"] / rows["probability_se"]).mean() < 0.95
        assert rows["lower"].le(TRUTH).mul(rows["upper"].ge(TRUTH)).mean() > 0.9
    learned = history[-1].tables["vendor_bias"].query("level == 'Yes'")
    assert np.abs(learned["bias"].to_numpy() - BIASES).max() < 0.04
    assert history[-1].tables["bias_breaks"].empty
    assert history[-1].tables["tracked_questions"].equals(history[0].tables["tracked_questions"])


def test_a_real_rise_shows_at_once(history, generator):
    result = weigh(*samples(generator, rise=0.1), study(), history=history)
    changes = svyblend.trend([*history, result], QUESTIONS).query("wave == 8 and level == 'Yes'")
    assert changes["change"].mean() == pytest.approx(0.1, abs=0.02)
    assert result.tables["bias_breaks"].empty


def test_a_swap_is_detected_and_a_declared_break_forgets(history, generator):
    swapped = samples(generator, -BIASES)
    found = weigh(*swapped, study(), history=history)
    assert found.tables["bias_breaks"][["wave", "kind"]].to_numpy().tolist() == [[8, "detected"]]
    assert ratio(yes(found)) < 2.5
    told = weigh(*swapped, study(tracker={"breaks": [{"wave": 8}]}), history=history)
    first = weigh(*swapped, study(), history=[])
    assert yes(told)["estimate"].to_numpy() == pytest.approx(yes(first)["estimate"], abs=1e-3)
    with pytest.raises(svyblend.InputError, match="no question of this wave"):
        weigh(*swapped, study(tracker={"breaks": [{"wave": 8, "questions": "q9"}]}), history=history)


def test_questions_levels_vendors_and_replicates_come_and_go(history, generator):
    probability, opt_in = (
        rows.drop(columns="q7").rename(columns={"q6": "new"}) for rows in samples(generator)
    )
    for rows in (probability, opt_in):
        rows.loc[::12, "q5"] = "Unsure"
    changed = study(variance={"replicates": 30}, study={"seed": 5}, composite={"cap": 3})
    result = weigh(probability, opt_in, changed, history=history)
    shares = result.tables["vendor_bias"].groupby("question")["opt_in_share"].mean()
    assert shares["new"] < 0.25 < shares[QUESTIONS[:5]].mean()
    assert (result.weights.groupby("source")["weight"].agg(lambda own: own.max() / own.mean()) < 3.001).all()
    back = svyblend.trend([history[-1], result, history[0]], ["q7", "new"])
    assert back["since"].dropna().unique().tolist() == [1]

    young = people(generator, 1500).query("age == 'young'").drop(columns="w")
    vendors = weigh(probability, {"Alder": opt_in, "Young": young}, study(), history=history)
    assert vendors.tables["tracked_vendors"]["comparisons"].tolist() == [1, 1]
    groups = vendors.estimate(QUESTIONS[:5], "age").eval("narrowing = se / probability_se").groupby("group")
    assert groups["narrowing"].mean().idxmin() == "young"


def test_a_wrecked_question_neither_stops_the_run_nor_spoils_it(history, generator):
    probability, opt_in = samples(generator)
    result = weigh(
        probability, opt_in.assign(q2="Yes", score=1000 * opt_in["score"]), study(), history=history
    )
    assert set(result.tables["bias_breaks"]["question"]) == {"q2", "score"}
    rows = result.estimate(["q2", "score"])
    assert ((rows["estimate"] - rows["probability_estimate"]).abs() < 0.5 * rows["probability_se"]).all()


def test_a_wave_may_lack_either_sample(history, generator):
    probability, opt_in = samples(generator)
    alone = study(probability=None)
    dated = [
        svyblend.Result(
            each.study.model_copy(
                update={
                    "tracker": each.study.tracker.model_copy(update={"date": datetime.date(2027, month, 1)})
                }
            ),
            each.tables,
        )
        for month, each in enumerate(history, 1)
    ]
    soon, late = (
        yes(weigh(None, opt_in, alone | {"tracker": {"date": day}}, history=dated))
        for day in ("2027-08-01", "2029-08-01")
    )
    assert (soon["estimate"] - TRUTH).abs().max() < 0.06 and set(soon["bias"]) == {"allowed for"}
    assert (late["se"] > soon["se"]).mean() > 0.8
    with pytest.raises(svyblend.InputError, match="their bias is unknown"):
        weigh(None, opt_in, alone, history=[])
    without = weigh(probability, None, study(nonprobability=None), history=history)
    after = weigh(*samples(generator), study(), history=[*history, without])
    assert after.tables["raw_history"]["replicates"].tolist() == [24] * 7 + [0]


def test_a_wave_weighted_without_a_tracker_teaches_the_same(generator):
    first, second = samples(generator), samples(generator)
    earlier = [weigh(*first, study(), history=[]), weigh(*first, study(study={"method": "kw-main"}))]
    tracked, plain = (weigh(*second, study(), history=[each]) for each in earlier)
    pd.testing.assert_frame_equal(tracked.replicate_weights, plain.replicate_weights)


@pytest.mark.parametrize("returning", ["id", "psu"])
def test_a_changes_error_allows_for_those_who_return(returning, generator):
    """Half of the units come back with the same answers, so the change has one wave's variance, not two."""
    units = people(generator, 900)
    if returning == "psu":
        units = units.assign(psu=units.index).loc[units.index.repeat(2)].reset_index(drop=True)
    design = {"weight": "w", "psu": "psu"} if returning == "psu" else {"weight": "w"}
    third, keys = (
        len(units) // 3,
        study(probability=design, nonprobability=None, variance={"replicates": 200}),
    )
    waves = [units[: 2 * third], units[third:]]
    if returning == "psu":
        waves = [rows.assign(id=range(len(rows))) for rows in waves]
    last = svyblend.trend([weigh(rows, None, keys) for rows in waves], QUESTIONS).query("wave == 2")
    assert (last["change_se"] / last["se"]).mean() == pytest.approx(1, abs=0.08)


def test_editions_replace_and_later_waves_are_unseen():
    days = [datetime.date(2027, month, 1) for month in (1, 3, 2, 1, 2)]
    assert series_order(days) == [3, 4, 1] and waves_before(days) == [3]
    files = [{"a", "b"}, {"c", "d"}, {"e", "f"}, {"c", "mended"}]
    assert series_order([None] * 4, files) == [0, 3, 2] and waves_before([None] * 4, files) == [0]


def test_what_cannot_be_tracked_is_refused(history, generator):
    for keys, given, text in (
        ({"study": {"method": "matching"}}, [], "Use the method auto"),
        ({"variance": {"method": "jackknife"}}, [], "bootstrap"),
        ({}, history[0], "must be a list"),
        ({"tracker": {"breaks": [{"date": "2027-01-01"}]}}, [], "this wave has none"),
    ):
        with pytest.raises(svyblend.InputError, match=text):
            weigh(*samples(generator), study(**keys), history=given)


def test_the_plan_buys_opt_in_cases_for_a_tracker_but_not_for_one_wave(history, generator):
    single = weigh(*samples(generator), study())

    def advice(result, **goal):
        return plan_cases(result.study, result.tables, Request(50, ["2.5"], **goal))[1]

    assert advice(single, budget=18_000)["advice"]["opt_in_cases"].tolist() == [0]
    wanted = advice(single, margin=4, waves=12, groups=["age=young"])["advice"]
    assert (wanted["cost"] < wanted["cost_alone"]).all() and wanted["margin"].to_numpy() == pytest.approx(
        0.04, rel=0.03
    )
    options = advice(history[3], budget=18_000, waves=3)["options"]
    forecast = options.iloc[(options["opt_in_cases"] - 1200).abs().argmin()]["margin"]
    rows = pd.concat([yes(result) for result in history[4:]])
    assert forecast == pytest.approx(((rows["upper"] - rows["lower"]) / 2).mean(), rel=0.15)
    with pytest.raises(svyblend.InputError) as refusal:
        plan_cases(single.study, single.tables, Request(0, ["Oak=1"], groups=["aeg"]))
    assert len(refusal.value.problems) == 4
