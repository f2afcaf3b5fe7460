import numpy as np

from svyblend.simulation import Simulation


def test_a_series_is_scored_wave_by_wave(design, people):
    design["series"] = {"waves": 4, "scored": [3, 4], "moves": 0.01, "returning": 0.5, "drift": 0.01}
    design["settings"]["web"]["series"] = {
        "rise": {"wave": 4, "outcome": "ill", "size": 0.2},
        "opt_in_only": [4],
    }
    design["simulation"] |= {"trials": 3, "replicates": 8}
    design["methods"] = {"tracker": {"method": "auto", "tracker": True}}
    simulation = Simulation(design, people)
    first, second, *_ = (wave.probability["sample_id"] for wave in simulation.scenarios["web"].waves(0))
    assert 60 <= first.isin(second).sum() < 70

    trials = simulation.run(workers=1)
    assert trials.summary()["failures"].empty
    assert set(trials.summary()["waves"].query("wave == 4")["scope"]) >= {"population", "groups", "changes"}
    rise = trials.estimates.query("method == 'tracker' and scope == 'singled out changes'")
    assert (
        np.allclose(rise["truth"], 0.2, atol=0.04) and abs((rise["estimate"] - rise["truth"]).mean()) < 0.08
    )
