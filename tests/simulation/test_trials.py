import numpy as np
import pandas as pd
import pytest

import svyblend
from svyblend.parallel.workers import Workers
from svyblend.simulation import Simulation, load_design
from svyblend.simulation.estimands import KEY, VALUES

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.errors.ThresholdWarning")


@pytest.mark.parametrize("outcomes_in", ["both", "nonprobability"])
def test_a_trial_equals_the_python_call_on_its_samples(outcomes_in, design, people):
    design["simulation"] |= {"replicates": 8, "outcomes_in": outcomes_in}
    simulation = Simulation(design, people)
    estimates = simulation.run([4], workers=1).estimates
    for method in simulation.methods:
        probability, nonprobability, study, _ = simulation.draw("web", 4, method)
        assert "party" not in study.outcomes
        result = svyblend.weight(probability, nonprobability, study)
        ours = estimates[estimates["method"] == method]
        both = ours.merge(result.estimates.astype(dict.fromkeys(KEY, "str")), on=KEY, suffixes=("", "_call"))
        assert len(both) == 6
        for name in VALUES:
            assert both[name].tolist() == pytest.approx(both[f"{name}_call"].tolist(), rel=1e-9)
        if outcomes_in == "both" and method != "probability":
            # The undeclared outcome is scored with the delivered weights.
            red = np.concatenate([probability["party"], nonprobability["party"]]) == "Red"
            scored = ours.query("level == 'Red' and by.isna()")["estimate"].item()
            assert scored == pytest.approx(np.average(red, weights=result.weights["weight"]))
            alone = estimates.query("method == 'probability' and outcome != 'party'")
            assert alone["estimate"].tolist() == pytest.approx(both["probability_estimate"].tolist())


def test_methods_share_the_stages_that_they_have_in_common(design, people):
    trial = Simulation(design, people).trial("web", 0)
    first, second = trial.tables("auto"), trial.tables("kw-main")
    assert first["raked_weights"] is second["raked_weights"]
    assert not first["pseudo_weights"].equals(second["pseudo_weights"])


def test_every_kind_of_worker_gives_identical_trials_and_replicates(design, people):
    design["methods"]["gbm"] = {
        "method": "kw-gbm",
        "pseudo_weights": {"grid": {"trees": 20, "splits": [1, 2]}},
    }
    simulation = Simulation(design, people)
    probability, nonprobability, study, _ = Simulation(load_design(design, replicates=30), people).draw(
        "web", 0
    )
    results = [
        (
            simulation.run(workers=workers).estimates,
            svyblend.weight(probability, nonprobability, study, workers=workers).replicate_weights,
        )
        for workers in (Workers(1), Workers(2), Workers(2, "dask"))
    ]
    assert results[0][0]["estimate"].notna().all()
    for other in results[1:]:
        for ours, theirs in zip(results[0], other, strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_failed_trials_are_counted_with_their_cause(design, people):
    design["methods"] = {"kw-main": {"trials": 3}, "capped": {"method": "kw-main", "rake": {"cap": 1.0}}}
    tables = Simulation(design, people).run(workers=1).summary()
    summary = tables["summary"].query("scope == 'population'").set_index("method")
    assert summary["trials"].to_dict() == {"probability": 6, "kw-main": 3, "capped": 6}
    assert summary["failed"].to_dict() == {"probability": 0, "kw-main": 0, "capped": 6}
    assert summary["mse_ratio"].notna().tolist() == [True, True, False]
    assert summary.loc["probability", "mse_ratio"] == 1
    assert tables["failures"]["trials"].sum() == 6
    assert tables["failures"]["message"].str.contains("cap").all()


def test_kerns_main_effects_column_is_reproduced():
    design = load_design("kern", trials=12, methods=["true", "kw-main"], settings=["D", "F"])
    reference = Simulation(design).run(workers=1).summary()["reference"].dropna()
    differences = reference.groupby("measure")["difference"].agg(lambda values: values.abs().max())
    assert len(reference) == 18
    assert differences["relative_bias"] < 0.035
    assert differences["cv"] < 0.06
