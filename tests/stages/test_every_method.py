"""One suite for every method in every design that it serves, on nominal, ordinal, numeric and missing covariates."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pairs import mixed_study, oracle, pair, weigh

from svyblend import InputError
from svyblend.recipe import build_recipe
from svyblend.stages.replicates import Replicates
from svyblend.study.methods import PRESETS, serves
from svyblend.study.schema import load_study

QUICK = {
    "kw-gbm": {"pseudo_weights": {"grid": {"splits": [1, 3], "trees": [20, 50]}}},
    "kw-crf": {"pseudo_weights": {"grid": {"trees": 20}}},
    "kw-mboost": {"pseudo_weights": {"grid": {"steps": [20, 50]}}},
    "small-area": {"composite": {"domains": ["sex", "education"]}},
}
ALONE = [
    method
    for method, preset in PRESETS.items()
    if all(serves(preset[section]["kind"], "opt-in alone") for section in ("pseudo_weights", "composite"))
]
DESIGNS = {
    "blend": PRESETS,
    "frame and vendors": PRESETS,
    "opt-in and reference": ALONE,
    "opt-in and margins": ["auto"],
    "probability": ["auto"],
}
every_case = pytest.mark.parametrize(
    ("design", "method"), [(design, method) for design, methods in DESIGNS.items() for method in methods]
)


def frames_for(design):
    """The probability sample, the opt-in sample and the reference."""
    probability, opt_in = pair("mixed")
    if design == "frame and vendors":
        drawn = probability.assign(
            outcome=np.resize(["complete"] * 9 + ["refusal", "unknown"], len(probability))
        )
        return drawn, {"alder": opt_in.iloc[:400], "birch": opt_in.iloc[400:]}, None
    return {
        "blend": (probability, opt_in, None),
        "opt-in and reference": (None, opt_in, probability),
        "opt-in and margins": (None, opt_in, None),
        "probability": (probability, None, None),
    }[design]


def study_for(design, method, replicates=0, **sections):
    study = mixed_study(method, replicates, **QUICK.get(method, {}), **sections)
    if design == "frame and vendors":
        study["nonresponse"] = {"disposition": "outcome", "classes": ["region"]}
        study["screen"] = {"large": {"where": "household_size > 5", "only": "nonprobability"}}
    if design == "opt-in and reference":
        study["reference"] = {"weight": "base_weight"}
    given = dict(zip(("probability", "nonprobability"), frames_for(design), strict=False))
    return {name: keys for name, keys in study.items() if given.get(name, True) is not None}


def run(design, method, frames=None, **options):
    probability, opt_in, reference = frames or frames_for(design)
    return weigh(probability, opt_in, study_for(design, method, **options), reference=reference)


@cache
def result_for(design, method):
    return run(design, method, replicates=4)


def replicate_stage(result):
    return next(stage for stage in build_recipe(result.study) if isinstance(stage, Replicates))


def each_frame(frames):
    for given in frames:
        yield from given.values() if isinstance(given, dict) else [] if given is None else [given]


@every_case
def test_totals_are_conserved(design, method):
    result = result_for(design, method)
    for weights in (result.weights[["weight"]], result.replicate_weights.iloc[:, 2:]):
        assert (weights >= 0).all(axis=None)
        np.testing.assert_allclose(weights.sum(), 60_000, rtol=1e-8)
    assert (result.estimates["se"] > 0).all()


@every_case
def test_inputs_are_untouched_and_their_order_is_irrelevant(design, method):
    def shuffle(given):
        if isinstance(given, dict):
            return {name: shuffle(frame) for name, frame in given.items()}
        return None if given is None else given.sample(frac=1, random_state=5)

    shuffled = list(map(shuffle, frames_for(design)))
    copies = [frame.copy() for frame in each_frame(shuffled)]
    tables = run(design, method, shuffled, replicates=4).tables
    for frame, copy in zip(each_frame(shuffled), copies, strict=True):
        pd.testing.assert_frame_equal(frame, copy)
    for name in ("weights", "replicate_weights_001", "estimates"):
        pd.testing.assert_frame_equal(tables[name], result_for(design, method).tables[name], check_exact=True)


@every_case
def test_a_replicate_of_ones_is_the_full_sample(design, method):
    stage, tables = replicate_stage(result := result_for(design, method)), result.tables
    weights = stage.weigher(tables)(np.ones_like(stage.replication(tables).factors(0)))
    np.testing.assert_allclose(weights.final, tables["weights"]["weight"], rtol=1e-12)


@pytest.mark.parametrize(
    ("design", "method"),
    [*(("blend", method) for method in PRESETS), ("opt-in and margins", "auto"), ("probability", "auto")],
)
def test_a_zero_factor_is_a_dropped_row(design, method):
    result = result_for(design, method)
    ids, stage = result.tables["weights"]["id"], replicate_stage(result)
    dropped = set(ids[::23])
    if "matches" in result.tables:
        # The matches are held, so a donor's recipients go with it.
        matches = result.tables["matches"]
        dropped |= set(matches["id"][matches["donor_id"].isin(dropped)])
    kept = ~ids.isin(dropped).to_numpy()
    fewer = {
        name: table[~table["id"].isin(dropped)].reset_index(drop=True) if "id" in table else table
        for name, table in result.tables.items()
    }
    zeroed = stage.weigher(result.tables)(kept.astype(float)).final
    assert not zeroed[~kept].any()
    if "propensity_fit" in result.tables or "blend_rows" in result.tables:
        return  # These step from the full sample's fit, in which the dropped rows had a part.
    without = stage.weigher(fewer)(np.ones(kept.sum())).final
    np.testing.assert_allclose(zeroed[kept], without, rtol=1e-5, atol=1e-6)


@every_case
def test_the_cap_and_floor_hold_together_with_the_margins(design, method):
    cap = 4 if design.startswith("opt-in") else 2.2 if design == "blend" else 2.5
    tables = run(design, method, replicates=3, rake={"cap": cap, "floor": 0.2}).tables
    table = tables["weights"]
    # Under `auto` the limits hold within each sample, so that they cannot force weight onto either.
    delivered = (
        [rows["weight"] for _, rows in table.groupby("source")] if method == "auto" else [table["weight"]]
    )
    for weights in (table["raked_weight"].dropna(), *delivered):
        assert weights.between(0.2 * weights.mean() - 1e-7, cap * weights.mean() + 1e-7).all()
    answers = pd.concat(pair("mixed")).set_index("id").loc[table["id"]]
    for variable, level, total in oracle("mixed_margins").itertuples(index=False):
        inside = (answers[variable] == level).to_numpy()
        assert table["weight"][inside].sum() == pytest.approx(total, rel=1e-7)


@pytest.mark.parametrize("method", PRESETS)
def test_a_misspelt_cap_is_an_error(method):
    with pytest.raises(InputError, match="Did you mean 'cap'"):
        load_study(study_for("blend", method, rake={"cpa": 3}))


@every_case
def test_the_ledger_ends_in_the_delivered_weights_and_the_fit_is_kept(design, method):
    tables = result_for(design, method).tables
    for source, steps in tables["ledger"].groupby("source"):
        last = steps.iloc[-1]
        own = tables["weights"][tables["weights"]["source"] == source]
        np.testing.assert_array_equal(own[last["column_name"]], own["weight"])
    if DESIGNS[design] != ["auto"]:
        assert len(tables["matches" if method == "matching" else "model_parameters"]) > 0
