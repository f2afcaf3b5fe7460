"""A file's own replicate weights: every scheme gives the textbook variance, and what is no replicate is refused."""

import numpy as np
import pandas as pd
import pytest
from pairs import weigh
from scipy.linalg import hadamard

from svyblend import InputError

STRATA, ROWS_A_PSU = 12, 20
PSU = np.repeat(np.arange(2 * STRATA), ROWS_A_PSU)
STRATUM, SIDE = PSU // 2, 1 - 2 * (PSU % 2)
_generator = np.random.default_rng(3)
WEIGHT = np.round(_generator.lognormal(4, 0.5, len(PSU)))
Y = 10 + _generator.normal(size=len(PSU)) + _generator.normal(size=2 * STRATA)[PSU]
SIGNS = hadamard(16)[1 + STRATUM] * SIDE[:, None]
OWN_PSU, OWN_STRATUM = PSU[:, None] == np.arange(2 * STRATA), STRATUM[:, None] == np.arange(2 * STRATA) // 2
_rows = hadamard(64)[1:][np.arange(len(PSU) + 1) % 63]
FACTORS = {
    "brr": 1.0 + SIGNS,
    "fay": 1 + 0.5 * SIGNS,
    "jk1": ~OWN_PSU * 24 / 23,
    "jk2": 1.0 + (STRATUM[:, None] == np.arange(STRATA)) * SIDE[:, None],
    "jkn": np.where(OWN_PSU, 0, 1.0 + OWN_STRATUM),
    "successive-differences": 1 + (_rows[:-1] - _rows[1:]) / 2**1.5,
    "bootstrap": 1.0 + _generator.choice([-1, 1], (STRATA, 100))[STRATUM] * SIDE[:, None],
}
SCALES = {"brr": 1 / 16, "fay": 1 / 4, "jk1": 23 / 24, "jk2": 1, "jkn": 1 / 2}
SCALES |= {"successive-differences": 4 / 64, "bootstrap": 1 / 100}
DESIGN = {"strata": "stratum", "psu": "psu"}


def named(scheme):
    return {"scheme": scheme} | ({"rho": 0.5} if scheme == "fay" else {})


def sample(replicates, weight=WEIGHT):
    columns = {"id": np.arange(len(Y)), "w": weight, "stratum": STRATUM, "psu": PSU, "y": Y}
    return pd.DataFrame(columns | {f"rep{number + 1}": column for number, column in enumerate(replicates.T)})


def run(frame, variance, **keys):
    probability = {"weight": "w", "replicate_weights": "rep*", **keys}
    return weigh(
        frame, None, {"probability": probability, "outcomes": {"y": "numeric"}, "variance": variance}
    )


def refusal(*arguments, **keys):
    with pytest.raises(InputError) as caught:
        run(*arguments, **keys)
    return str(caught.value)


def weighted(scheme):
    return FACTORS[scheme] * WEIGHT[:, None]


def total_error(replicates, scale):
    return np.sqrt(np.sum(scale * (Y @ replicates - Y @ WEIGHT) ** 2))


def freedom(result):
    return result.tables["replicate_scales"]["degrees_of_freedom"].iloc[0]


@pytest.mark.parametrize("scheme", FACTORS)
def test_a_named_scheme_sets_the_scale(scheme):
    found = run(sample(weighted(scheme)), named(scheme)).tables["totals"]["se"].item()
    assert found == pytest.approx(total_error(weighted(scheme), SCALES[scheme]))
    if scheme in ("brr", "fay", "jk2", "jkn"):
        assert found == pytest.approx(np.linalg.norm(np.bincount(STRATUM, WEIGHT * Y * SIDE)))


@pytest.mark.parametrize("design", [DESIGN, {}])
def test_the_stratified_jackknife_finds_each_stratum_s_size(design):
    strata = np.repeat(np.arange(4), [2, 3, 7, 12])
    sizes = np.bincount(strata)[strata]
    factors = np.where(OWN_PSU, 0, np.where(strata[PSU][:, None] == strata, sizes / (sizes - 1), 1))
    result = run(sample(factors * WEIGHT[:, None]).assign(stratum=strata[PSU]), named("jkn"), **design)
    np.testing.assert_allclose(result.tables["replicate_scales"]["scale"], 1 - 1 / sizes)
    assert freedom(result) == 20


@pytest.mark.parametrize("design", [DESIGN, {}])
@pytest.mark.parametrize("scheme", ["brr", "fay", "jk2", "jkn", "bootstrap"])
def test_the_degrees_of_freedom_are_psus_less_strata_even_after_poststratifying_and_rounding(scheme, design):
    replicates, halves = weighted(scheme), np.arange(len(Y)) % 2
    for half in (halves == 0, halves == 1):
        replicates[half] *= WEIGHT[half].sum() / replicates[half].sum(axis=0)
    assert freedom(run(sample(replicates.round()), named(scheme), **design)) == STRATA


@pytest.mark.parametrize(
    ("factors", "variance"),
    [
        (FACTORS["fay"], {"scale": 1 / 16}),
        (FACTORS["fay"], named("brr")),
        (1 + 0.7 * SIGNS, {"scale": 1 / 16}),
        (1 + 0.7 * SIGNS, named("fay")),
        (FACTORS["successive-differences"], {"scale": 1 / 64}),
        (FACTORS["jkn"], {"scale": 23 / 24}),
        (FACTORS["jk1"], named("bootstrap")),
        (_generator.gamma(25, 1 / 25, (len(Y), 50)), {"scale": 1 / 50}),
    ],
)
def test_a_scale_that_the_replicates_contradict_is_refused(factors, variance):
    assert "fit a scale of about" in refusal(sample(factors * WEIGHT[:, None]), variance)


def test_fay_s_method_is_recognised_and_a_scale_beside_a_scheme_stands():
    assert "rho = 0.5" in refusal(sample(weighted("fay")), {"scale": 1 / 16})
    result = run(sample(weighted("brr")), {"scheme": "brr", "scale": 0.2 / 16})
    assert result.tables["totals"]["se"].item() == pytest.approx(total_error(weighted("brr"), 0.2 / 16))


@pytest.mark.parametrize("weight", [WEIGHT, WEIGHT / WEIGHT.mean()])
@pytest.mark.parametrize("scheme", ["brr", "jk1", "bootstrap"])
def test_factors_are_refused_as_weights_and_work_by_their_key(scheme, weight):
    factors, weights = sample(FACTORS[scheme], weight), sample(FACTORS[scheme] * weight[:, None], weight)
    assert "replicate_factors = true" in refusal(factors, named(scheme))
    assert "weights, not factors" in refusal(weights, named(scheme), replicate_factors=True)
    found, wanted = run(factors, named(scheme), replicate_factors=True), run(weights, named(scheme))
    pd.testing.assert_frame_equal(found.tables["totals"], wanted.tables["totals"])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: frame.assign(w=frame["w"] / frame["w"].mean()), "do not vary about the weight"),
        (lambda frame: frame.assign(w=frame["w"] * 1.15), "do not vary about the weight"),
        (lambda frame: frame.assign(w=frame["w"].to_numpy()[::-1]), "do not vary about the weight"),
        (lambda frame: frame.assign(w=frame["w"].mean()), "do not vary about the weight"),
        (lambda frame: frame.assign(repeat_visit=1), "repeat_visit"),
        (lambda frame: frame.assign(rep3=np.where(frame["id"] == 5, -99999, frame["rep3"])), "too large"),
        (
            lambda frame: frame.mask(np.outer(frame["id"] == 5, frame.columns.str.match("rep")), -9),
            "negative",
        ),
        (lambda frame: frame.assign(**dict.fromkeys(frame.filter(like="rep"), frame["w"])), "do not differ"),
    ],
)
def test_columns_that_are_not_replicates_of_the_weight_are_refused(spoil, cause):
    assert cause in refusal(spoil(sample(weighted("fay"))), named("fay"))


@pytest.mark.parametrize("seed", range(12))
def test_small_bootstraps_raise_no_false_alarm(seed):
    generator = np.random.default_rng(seed)
    psus, count = generator.choice([4, 8, 24]), generator.choice([20, 50, 200])
    draws = generator.multinomial(psus - 1, np.full(psus, 1 / psus), count).T * psus / (psus - 1)
    weight = generator.lognormal(0, generator.choice([0.05, 0.3, 1]), len(Y))
    assert freedom(run(sample(draws[PSU % psus] * weight[:, None], weight), named("bootstrap"))) < psus


@pytest.mark.parametrize("cells", [2, 200])
def test_negative_replicate_weights_give_the_published_formula(cells):
    replicates, generator = weighted("successive-differences").round(), np.random.default_rng(cells)
    replicates.flat[generator.choice(replicates.size, cells, replace=False)] = -generator.integers(
        1, 30, cells
    )
    result = run(sample(replicates), named("successive-differences"))
    means = Y @ replicates / replicates.sum(axis=0) - Y @ WEIGHT / WEIGHT.sum()
    assert result.tables["totals"]["se"].item() == pytest.approx(total_error(replicates, 4 / 64))
    assert result.estimates["se"].item() == pytest.approx(np.sqrt(4 / 64 * means @ means), rel=0.005)
    assert (result.replicate_weights.iloc[:, 2:] >= 0).all(axis=None)


def test_a_reference_s_replicates_are_held_to_the_same():
    opt_in = pd.DataFrame({"id": np.arange(60), "group": ["a", "b", "b"] * 20, "y": Y[:60]})

    def weigh_to(replicates, **keys):
        reference = sample(replicates).drop(columns="y").assign(group=np.where(Y > 10, "a", "b"))
        study = {
            "reference": {"weight": "w", "replicate_weights": "rep*", **keys},
            "rake": {"margins": ["group"]},
            "outcomes": {"y": "numeric"},
            "variance": {"replicates": 10},
        }
        return weigh(None, opt_in, study, reference=reference).estimates

    with pytest.raises(InputError, match="fit a scale of about"):
        weigh_to(weighted("fay"), replicate_scale=1 / 16)
    with pytest.raises(InputError, match=r"replicate_factors = true under \[reference\]"):
        weigh_to(FACTORS["fay"], replicate_scale=1 / 4)
    found = weigh_to(FACTORS["fay"], replicate_scale=1 / 4, replicate_factors=True)
    pd.testing.assert_frame_equal(found, weigh_to(weighted("fay"), replicate_scale=1 / 4))
