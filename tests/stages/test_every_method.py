"""One suite for all the methods, on data with nominal, ordinal, numeric and missing covariates."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pairs import mixed_study, oracle, pair, weigh

from svyblend import InputError
from svyblend.recipe import build_recipe
from svyblend.stages.replicates import Replicates
from svyblend.study.methods import PRESETS
from svyblend.study.schema import load_study

pytestmark = pytest.mark.parametrize("method", PRESETS)
QUICK = {
    "kw-gbm": {"pseudo_weights": {"grid": {"splits": [1, 3], "trees": [20, 50]}}},
    "kw-crf": {"pseudo_weights": {"grid": {"trees": 20}}},
    "kw-mboost": {"pseudo_weights": {"grid": {"steps": [20, 50]}}},
    "small-area": {"composite": {"domains": ["sex", "education"]}},
}


def study_for(method, replicates=0, **sections):
    return mixed_study(method, replicates, **QUICK.get(method, {}), **sections)


@cache
def result_for(method):
    return weigh(*pair("mixed"), study_for(method, replicates=4))


def replicate_stage(result):
    return next(stage for stage in build_recipe(result.study) if isinstance(stage, Replicates))


def test_totals_are_conserved(method):
    result = result_for(method)
    for weights in (result.weights[["weight"]], result.replicate_weights.iloc[:, 2:]):
        assert (weights >= 0).all(axis=None)
        np.testing.assert_allclose(weights.sum(), 60_000, rtol=1e-8)
    assert (result.estimates["se"] > 0).all()


def test_inputs_are_untouched_and_their_order_is_irrelevant(method):
    shuffled = [frame.sample(frac=1, random_state=5) for frame in pair("mixed")]
    copies = [frame.copy() for frame in shuffled]
    result = weigh(*shuffled, study_for(method, replicates=4))
    for frame, copy in zip(shuffled, copies, strict=True):
        pd.testing.assert_frame_equal(frame, copy)
    for name in ("weights", "replicate_weights", "estimates"):
        pd.testing.assert_frame_equal(
            getattr(result, name), getattr(result_for(method), name), check_exact=True
        )


def test_a_replicate_of_ones_is_the_full_sample(method):
    result = result_for(method)
    weights = replicate_stage(result).weigher(result.tables)(np.ones(1500))
    np.testing.assert_allclose(weights.final, result.weights["weight"], rtol=1e-12)


def test_a_zero_factor_is_a_dropped_row(method):
    result = result_for(method)
    ids, stage = result.weights["id"], replicate_stage(result)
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
    if "propensity_fit" in result.tables:
        return  # These step from the full sample's fit, in which the dropped rows had a part.
    without = stage.weigher(fewer)(np.ones(kept.sum())).final
    np.testing.assert_allclose(zeroed[kept], without, rtol=1e-5, atol=1e-6)


def test_the_cap_and_floor_hold_together_with_the_margins(method):
    probability, opt_in = pair("mixed")
    result = weigh(probability, opt_in, study_for(method, replicates=3, rake={"cap": 2.2, "floor": 0.2}))
    for column in ("raked_weight", "weight"):
        weights = result.weights[column].dropna()
        assert 0.2 - 1e-9 <= weights.min() / weights.mean() <= weights.max() / weights.mean() <= 2.2 + 1e-9
    both = pd.concat([probability, opt_in], ignore_index=True)
    for variable, level, total in oracle("mixed_margins").itertuples(index=False):
        assert result.weights["weight"][both[variable] == level].sum() == pytest.approx(total, rel=1e-7)


def test_a_misspelt_cap_is_an_error(method):
    with pytest.raises(InputError, match="Did you mean 'cap'"):
        load_study(study_for(method, rake={"cpa": 3}))


def test_the_fit_is_kept_as_a_table(method):
    tables = result_for(method).tables
    assert len(tables["matches" if method == "matching" else "model_parameters"]) > 0
