import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import expit, logsumexp, softmax

import svyblend
from svyblend.errors import InputError
from svyblend.methods.fay_herriot import fit_fay_herriot
from svyblend.methods.tilting import tilt_groups

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.errors.ThresholdWarning")

LEVELS = {"age": list("abcd"), "education": ["school", "degree"], "race": list("xyz"), "sex": ["f", "m"]}
OUTCOMES = [f"q{number}" for number in range(1, 7)]


def sample(rows, bias, seed):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({name: generator.choice(levels, rows) for name, levels in LEVELS.items()})
    for name in OUTCOMES:
        chance = expit(bias - 0.6 + 0.6 * (frame["sex"] == "f") - 0.4 * (frame["age"] == "a"))
        frame[name] = np.where(generator.random(rows) < chance, "yes", "no")
    return frame.assign(
        id=np.arange(rows),
        base=generator.uniform(50, 150, rows),
        hours=generator.gamma(4, 500 + 200 * bias, rows),
        income=generator.normal(size=rows),
        party=generator.choice(["left", "middle", "right", None], rows),
    )


@pytest.fixture
def samples():
    return sample(400, 0, 1), sample(800, 0.4, 2)


def run(samples, outcomes=OUTCOMES, replicates=0, **composite):
    study = {
        "study": {"name": "domains", "seed": 1, "method": "small-area"},
        "probability": {"id": "id", "weight": "base"},
        "nonprobability": {"id": "id"},
        "covariates": dict.fromkeys(LEVELS, "nominal") | {"income": "numeric"},
        "outcomes": {name: "numeric" if name == "hours" else "nominal" for name in outcomes},
        "rake": {"targets": {"sex": {"f": 21000, "m": 19000}, "race": {"x": 15000, "y": 13000, "z": 12000}}},
        "composite": {"domains": list(LEVELS)} | composite,
        "variance": {"replicates": replicates},
    }
    return svyblend.weight(*samples, study)


def weighted_rows(samples, result):
    rows = pd.concat(samples, keys=["probability", "nonprobability"], names=["source"]).reset_index(level=0)
    return rows.astype({"id": str}).merge(result.weights, on=["source", "id"])


def domain_means(rows, table, domains=tuple(LEVELS)):
    """Each row of the table's estimate, worked out afresh from the delivered weights."""
    labels = rows[list(domains)].apply(lambda row: ", ".join(f"{k} = {v}" for k, v in row.items()), axis=1)
    means = []
    for outcome, level, domain in table[["outcome", "level", "domain"]].itertuples(index=False):
        own = rows[(labels == domain) & rows[outcome].notna()]
        means.append(
            np.average(own[outcome] if pd.isna(level) else own[outcome] == level, weights=own["weight"])
        )
    return np.array(means)


def test_the_weights_reproduce_the_eblups_of_48_domains_and_6_outcomes(samples):
    result = run(samples)
    table, rows = result.tables["small_area_estimates"], weighted_rows(samples, result)
    means = domain_means(rows, table)
    assert len(table) == 48 * 6
    assert_allclose(table["blended"], means, atol=1e-12)
    assert (table["met"] == (np.abs(means - table["eblup"]) < 1e-6)).all()
    assert (table["flag"].str.contains("EBLUP not met") == ~table["met"]).all()
    assert table["met"].mean() > 0.75
    assert rows["weight"].sum() == pytest.approx(40000)
    probability = rows[rows["source"] == "probability"]
    assert np.ptp(probability["weight"] / probability["raked_weight"]) < 1e-12


def test_every_eblup_is_met_in_large_domains_for_numbers_levels_and_gaps(samples):
    result = run(samples, ["q1", "hours", "party"], domains=["age", "sex"])
    table = result.tables["small_area_estimates"]
    assert len(table) == 8 * 4
    assert table["flag"].isna().all()
    assert_allclose(
        domain_means(weighted_rows(samples, result), table, ["age", "sex"]), table["eblup"], rtol=1e-9
    )


def test_the_tables_hold_the_fitted_model(samples):
    tables = run(samples, ["hours"], domains=["age"]).tables
    table, parameters = (
        tables["small_area_estimates"],
        tables["small_area_parameters"].set_index("term")["value"],
    )
    assert list(parameters.index) == ["intercept", "bias", "variance_domain", "variance_bias"]
    pairs = (
        table[[f"probability_{name}", f"nonprobability_{name}"]].to_numpy()
        for name in ("estimate", "variance")
    )
    fit = fit_fay_herriot(*pairs, np.ones((4, 1)))
    assert_allclose(table[["eblup", "mse"]].T, [fit.eblups, fit.mean_squared_errors])
    assert_allclose(parameters[["intercept", "bias"]], [fit.coefficients[0], fit.bias])
    assert parameters["bias"] == pytest.approx(4 * 200 * 0.4, rel=0.5)


def test_thin_domains_get_smoothed_variances_and_flags(samples):
    def within(frame, age):
        return (frame["age"] == age) & (frame["sex"] == "f")

    probability, opt_in = samples
    for frame in samples:
        frame.loc[within(frame, "a"), "q1"] = "no"
    probability = probability[~within(probability, "c")].drop(probability.index[within(probability, "b")][1:])
    result = run((probability, opt_in[~within(opt_in, "d")]), ["q1"], domains=["sex", "age"])
    table = result.tables["small_area_estimates"].set_index("domain")
    all_no, single, no_probability, no_opt_in = (table.loc[f"sex = f, age = {age}"] for age in "abcd")
    assert all_no["flag"] == "no variation; EBLUP not met"
    assert min(all_no["probability_variance"], all_no["nonprobability_variance"], all_no["mse"]) > 1e-4
    assert "single case" in single["flag"]
    assert single["probability_variance"] > 0.15
    assert no_probability["flag"] == "no probability case"
    assert no_probability["blended"] == pytest.approx(no_probability["eblup"])
    assert no_opt_in["flag"] == "no opt-in case; EBLUP not met"


@pytest.mark.parametrize("domains", [["age", "sex"], list(LEVELS)])
def test_a_cap_is_obeyed_with_the_margins_met(samples, domains):
    result = run(samples, domains=domains, cap=2.0, floor=0.2, replicates=3)
    table, rows = result.tables["small_area_estimates"], weighted_rows(samples, result)
    assert (rows["weight"] / rows["weight"].mean()).between(0.2 - 1e-9, 2 + 1e-9).all()
    assert_allclose(rows.groupby("race")["weight"].sum(), [15000, 13000, 12000])
    assert_allclose(table["blended"], domain_means(rows, table, domains), atol=1e-12)
    assert table["met"].mean() > (0.99 if len(domains) == 2 else 0.6)


def test_replicates_refit_the_model(samples):
    result = run(samples, replicates=40)
    assert_allclose(result.replicate_weights.drop(columns=["source", "id"]).sum(), 40000)
    # The bias term takes the opt-in sample's level away, so the total rests on the probability sample.
    assert (result.estimates["se"] / result.estimates["probability_se"]).mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("kept", "count"), [(list(LEVELS), 48), (["sex", "race"], 2 * 3 * 4)])
def test_default_domains_cross_levels_and_then_quartiles(samples, kept, count):
    constant = dict.fromkeys(set(LEVELS) - set(kept), "same")
    result = run([frame.assign(**constant) for frame in samples], ["q1"], domains=[])
    assert len(result.tables["small_area_estimates"]) == count


def test_an_outcome_without_variation_needs_no_model(samples):
    result = run([frame.assign(q1="no", hours=0.1) for frame in samples], ["q1", "hours"])
    assert result.tables["small_area_estimates"].empty
    assert result.weights["weight"].sum() == pytest.approx(40000)


def test_a_key_outcome_must_be_in_both_samples(samples):
    with pytest.raises(InputError, match="outcome in both samples"):
        run((samples[0].drop(columns="q1"), samples[1]), ["q1"])


def test_tilting_solves_its_bounded_problem_whether_or_not_the_targets_can_be_met():
    generator = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), np.arange(1, 41))
    columns, start = generator.integers(0, 2, (len(groups), 6)).astype(float), generator.random(len(groups))
    means, sums = generator.uniform(-0.05, 0.9, (40, 6)), np.bincount(groups, start)
    weights = tilt_groups(columns, groups, start, means * sums[:, None], 4.0)
    for group in range(40):
        gaps, logs = columns[groups == group] - means[group], np.log(start[groups == group])

        def dual(multipliers, gaps=gaps, logs=logs):
            return logsumexp(logs + gaps @ multipliers), softmax(logs + gaps @ multipliers) @ gaps

        best = optimize.minimize(dual, np.zeros(6), jac=True, bounds=[(-4, 4)] * 6, tol=1e-15).x
        assert_allclose(weights[groups == group] / sums[group], softmax(logs + gaps @ best), atol=1e-6)
