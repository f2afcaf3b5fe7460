import numpy as np
import pandas as pd
import pytest
from pairs import mixed_study, oracle, overall, pair, rows, small_study, weigh

from svyblend import InputError, ThresholdWarning, Workers, weight
from svyblend.core.replicate_tables import joined_replicates
from svyblend.methods.replication import Bootstrap, Clusters, Jackknife
from svyblend.recipe import build_recipe
from svyblend.stages.estimate.stage import Estimate
from svyblend.stages.replicates import Replicates
from svyblend.study.stages import EstimateSettings


@pytest.fixture(scope="module")
def jackknifed():
    probability, opt_in = pair("mixed")
    study = mixed_study("kw-main", outcomes={"income": "numeric"}, estimates={"by": ["sex"]})
    return weigh(probability, opt_in.drop(columns="smoker"), study | {"variance": {"method": "jackknife"}})


@pytest.mark.parametrize(
    ("case", "table", "query", "prefix"),
    [
        ("mean_smoker", "estimates", "outcome == 'smoker' and level == '1' and by.isna()", ""),
        ("total_smoker", "totals", "outcome == 'smoker' and level == '1' and by.isna()", ""),
        ("mean_hours_online", "estimates", "outcome == 'hours_online' and by.isna()", "probability_"),
        ("mean_income_observed", "estimates", "outcome == 'income' and by.isna()", "probability_"),
        ("mean_smoker_female", "estimates", "level == '1' and group == 'female'", ""),
        ("mean_smoker_male", "estimates", "level == '1' and group == 'male'", ""),
    ],
)
def test_the_jackknife_matches_r(jackknifed, case, table, query, prefix):
    expected = oracle("expected_estimates").set_index("case").loc[f"raked_jkn_{case}"]
    found = jackknifed.tables[table].query(query)[[f"{prefix}estimate", f"{prefix}se"]]
    np.testing.assert_allclose(found, [expected], rtol=1e-6)


def test_differences_and_quantiles_follow_from_the_replicates(jackknifed):
    both = pd.concat(pair("mixed"), ignore_index=True)
    weights = np.column_stack([jackknifed.weights["weight"], jackknifed.replicate_weights.iloc[:, 2:]])
    scales, hours = jackknifed.tables["replicate_scales"]["scale"], both["hours_online"].to_numpy()
    female, male = (
        hours[own] @ weights[own] / weights[own].sum(axis=0)
        for own in (both["sex"] == "female", both["sex"] == "male")
    )
    gaps = female - male
    found = jackknifed.tables["differences"].query("outcome == 'hours_online'").iloc[0]
    assert (found["estimate"], found["se"]) == pytest.approx(
        (gaps[0], np.sqrt((gaps[1:] - gaps[0]) ** 2 @ scales))
    )
    median = jackknifed.tables["quantiles"].query("outcome == 'hours_online' and quantile == 0.5").iloc[0]
    assert median["estimate"] == np.quantile(hours, 0.5, weights=weights[:, 0], method="inverted_cdf")
    assert median["lower"] < median["estimate"] < median["upper"]
    assert 0.5 < median["se"] / overall(jackknifed, "hours_online")["se"] < 2


def test_every_scheme_gives_a_totals_textbook_variance():
    generator = np.random.default_rng(4)
    strata, psus = np.repeat([0, 1, 2], [20, 30, 60]), np.arange(110) // 10
    values = generator.normal(size=110) + generator.normal(size=11)[psus]
    totals = pd.Series(values).groupby([strata, psus]).sum().groupby(level=0)
    expected = (totals.var() * totals.size()).sum()
    clusters, opt_in = Clusters.of(strata, psus), Clusters.of(np.zeros(5, int))
    for scheme, tolerance in (
        (Jackknife([clusters, opt_in], 1), 1e-12),
        (Bootstrap([clusters, opt_in], 4000, 1), 0.05),
    ):
        factors = np.array([scheme.factors(number)[:110] for number in range(len(scheme.scales))])
        assert ((factors - 1) @ values) ** 2 @ scheme.scales == pytest.approx(expected, rel=tolerance)
    assert factors.min() > 0


@pytest.mark.parametrize("rake", [{}, {"cap": 3}])
def test_a_level_of_one_respondent_survives_every_replicate(rake):
    probability, opt_in = pair("mixed")
    probability["rare"] = ["yes"] + ["no"] * 599
    study = mixed_study("kw-main", 200, rake={"targets": {"rare": {"yes": 110, "no": 59_890}}} | rake)
    result = weigh(probability, opt_in, study)
    own = joined_replicates(result.tables, "replicate_sample_weights").iloc[0, 2:].to_numpy(float)
    np.testing.assert_allclose(own, np.full(200, 110))


def test_a_failed_replicate_fails_the_run():
    probability, opt_in = pair("mixed")
    probability["rare"] = ["yes"] + ["no"] * 599
    study = mixed_study("kw-main", rake={"targets": {"rare": {"yes": 110, "no": 59_890}}})
    with pytest.raises(InputError, match=r"Replicate \d+ failed.*'yes'"):
        weigh(probability, opt_in, study | {"variance": {"method": "jackknife"}})


def test_a_replicate_counts_a_row_as_often_as_its_factor():
    study = small_study({"x": "numeric"}, outcomes={"y": "numeric"}, variance={"replicates": 2})
    tables = dict(weigh(rows(x=[0, 1], y=[0, 30], w=1), rows(x=[0, 1]), study).tables)
    tables["replicate_scales"] = tables["replicate_scales"].assign(scale=[1.0, 0.0])
    for family in ("replicate_weights_001", "replicate_sample_weights_001"):
        tables[family] = tables[family].assign(replicate_1=[2.0, 1, 1, 1])
    found = Estimate(EstimateSettings(), 0).run(tables)["estimates"].iloc[0]
    assert found["estimate"] - found["se"] == pytest.approx(10)


def test_a_share_of_everyone_is_one_whatever_the_weights_sum_to():
    study = small_study({"x": "numeric"}, outcomes={"y": "nominal"}, variance={"replicates": 10})
    tables = dict(weigh(rows(x=range(10), w=10), rows(x=range(10), y="yes"), study).tables)
    tables["weights"] = tables["weights"].assign(pseudo_weight=tables["weights"]["pseudo_weight"] * 1.1)
    found = Estimate(EstimateSettings(), 0).run(tables)
    share = found["estimates"].iloc[0]
    assert share["estimate"] == share["upper"] == 1
    assert share["lower"] < 0.8
    assert share["unreliable"]
    assert found["totals"]["estimate"].item() == pytest.approx(100)


def test_a_stratum_with_one_psu_is_an_error_or_follows_the_policy():
    probability, opt_in = pair("mixed")
    probability.loc[probability["stratum"] == "west", "psu"] = "west-1"
    with pytest.raises(InputError, match="single PSU"):
        weigh(probability, opt_in, mixed_study("kw-main", 50))
    freedom = {
        policy: weigh(
            probability, opt_in, mixed_study("kw-main", 50, variance={"single_psu": policy})
        ).tables["replicate_scales"]["degrees_of_freedom"][0]
        for policy in ("merge", "certainty")
    }
    assert freedom == {
        "merge": probability["psu"].nunique() - 3,
        "certainty": probability["psu"].nunique() - 4,
    }


def test_the_files_own_replicates_give_their_own_variance(jackknifed):
    probability, opt_in = pair("mixed")
    psus, scales = probability.drop_duplicates("psu"), []
    for number, (stratum, psu) in enumerate(zip(psus["stratum"], psus["psu"], strict=True)):
        peers = (psus["stratum"] == stratum).sum()
        factor = np.where(probability["stratum"] == stratum, peers / (peers - 1), 1) * (
            probability["psu"] != psu
        )
        probability[f"rep{number:02}"] = probability["base_weight"] * factor
        scales.append((peers - 1) / peers)
    study = mixed_study("kw-main", probability={"replicate_weights": "rep*"}) | {
        "variance": {"scale": scales}
    }
    found, expected = (overall(r, "hours_online") for r in (weigh(probability, opt_in, study), jackknifed))
    assert found["probability_se"] == pytest.approx(expected["probability_se"])
    assert found["se"] == pytest.approx(expected["se"], rel=0.25)


def test_chunk_size_changes_nothing():
    result = weigh(*pair("mixed"), mixed_study("auto", 30))
    usual = next(stage for stage in build_recipe(result.study) if isinstance(stage, Replicates))
    stage = Replicates(usual.settings.variance, usual.repeated, 7, chunk_size=7)
    tables = dict(result.tables) | stage.run(result.tables)
    for _, outputs in stage.run_chunks(tables, stage.chunks(tables), Workers(1)):
        tables |= outputs
    pd.testing.assert_frame_equal(
        joined_replicates(tables, "replicate_weights"), result.replicate_weights, check_exact=True
    )


@pytest.mark.parametrize("replicates", [0, 50])
def test_a_published_method_is_flagged_when_it_departs_from_the_probability_sample(replicates):
    probability, opt_in = pair("mixed")
    biased = opt_in.assign(hours_online=opt_in["hours_online"] + 4)
    with pytest.warns(ThresholdWarning, match=r"departure \(hours_online\)"):
        weight(probability, biased, mixed_study("kw-main", replicates))
    checks = weigh(probability, biased, mixed_study("auto", replicates)).checks
    assert checks.query("check == 'departure'")["status"].item() == "passed"
