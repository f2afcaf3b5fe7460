import numpy as np
import pandas as pd
import pytest

from svyblend.simulation import Simulation
from svyblend.simulation.opt_in import draw_successive, opt_in_measures, successive_chances
from svyblend.simulation.population import Population
from svyblend.simulation.settings import OptInSample


@pytest.mark.parametrize(
    "keys",
    [
        {"size": 200},
        {"size": 2000, "selection": "age ** 3"},
        {"size": 200, "strata": "region", "coefficients": {"age": 0.02}},
        {"strata": "region", "psu": "block", "clusters": 12},
        {"size": 120, "strata": "region", "psu": "block", "clusters": 12},
        {"size": 200, "strata": "region", "alike": "hours + normal()", "clusters": 20},
    ],
)
def test_base_weights_give_unbiased_totals(keys, design, people):
    sampler = Simulation(design | {"probability": keys}, people).scenarios["web"].sampler
    generator, ages, totals = np.random.default_rng(0), people["age"].to_numpy(), []
    for _ in range(300):
        rows, columns = sampler.draw(generator)
        assert len(set(rows)) == len(rows)
        assert "clusters" in keys or len(rows) == keys["size"]
        totals.append(columns["weight"] @ ages[rows])
    assert abs(np.mean(totals) - ages.sum()) < 3.5 * np.std(totals) / np.sqrt(300)
    if "clusters" in keys:
        psus = pd.Series(columns["psu"]).groupby(columns["stratum"]).nunique()
        assert psus.sum() == keys["clusters"]
        assert psus.min() >= 2


def test_successive_draws_follow_their_chances():
    sizes, generator = np.repeat([0.0, 1, 10], 100), np.random.default_rng(0)
    drawn = np.concatenate([draw_successive(sizes, 90, generator) for _ in range(500)])
    assert np.bincount(drawn // 100) / 50_000 == pytest.approx(
        successive_chances(sizes, 90)[::100], abs=0.005
    )


@pytest.mark.parametrize(("share", "expected"), [(None, 0.015), (0.09, 0.09)])
def test_mulrows_frame_loses_a_block_a_quarter_down(share, expected):
    rows = 40_539
    sample = OptInSample(size=800, mulrow={"sort_by": "-key", "share": share})
    removed = np.flatnonzero(
        opt_in_measures(sample, Population({"key": np.arange(rows, dtype=float)}, 0), "s") == 0
    )
    assert len(removed) / rows == pytest.approx(expected, abs=0.001)
    assert np.median(removed) / rows == pytest.approx(0.75, abs=0.003)


def test_draws_depend_only_on_seed_setting_and_trial(design, people):
    first = Simulation(design, people).draw("web", 3)
    design["settings"] = {"other": {"size": 50, "remove": 0.5}} | design["settings"]
    design |= {"methods": {"matching": {}}, "simulation": {"seed": 5, "trials": 99}}
    simulation = Simulation(design, people)
    assert not simulation.draw("web", 2).nonprobability.equals(first.nonprobability)
    again = simulation.draw("web", 3)
    assert again.probability.equals(first.probability)
    assert again.nonprobability.equals(first.nonprobability)
    assert again.study.study.seed == first.study.study.seed


def test_the_population_is_filtered_and_recoded_before_the_truth_is_taken(design, people):
    design["population"] |= {"complete": "income", "keep": "old", "recode": {"party": {"Green": "Red"}}}
    truth = Simulation(design, people).draw("web", 0).truth.query("by.isna()").set_index("outcome")
    kept = people[people["income"].notna() & (people["age"] >= 50)]
    assert truth["level"].dropna().tolist() == ["Yes", "Red"]
    expected = [(kept["ill"] == "Yes").mean(), kept["hours"].mean(), (kept["party"] != "Blue").mean()]
    assert truth["truth"].tolist() == pytest.approx(expected)


def test_each_vendor_has_its_own_size_and_selection(design, people):
    design["settings"] = {"two": {"vendors": {"a": {"size": 30}, "b": {"size": 50, "selection": "old"}}}}
    simulation = Simulation(design, people)
    _, opt_in, study, _ = simulation.draw("two", 0, "auto")
    ages = opt_in.groupby(study.nonprobability.vendor)["age"]
    assert ages.size().to_dict() == {"a": 30, "b": 50}
    assert ages.min()["a"] < 50 <= ages.min()["b"]
    assert simulation.draw("two", 0, "kw-main").study.nonprobability.vendor is None
