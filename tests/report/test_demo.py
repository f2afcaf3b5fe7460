import pandas as pd
import pytest

import svyblend
from svyblend.demo.survey import make_demo


@pytest.fixture(scope="module")
def demo():
    return make_demo(400, 1600, seed=5)


def test_sizes_and_seed_decide_the_data(demo):
    assert (len(demo.probability), len(demo.nonprobability)) == (400, 1600)
    pd.testing.assert_frame_equal(make_demo(400, 1600, seed=5).nonprobability, demo.nonprobability)
    assert not make_demo(400, 1600, seed=6).probability.equals(demo.probability)


def test_the_design_adds_up_to_the_population(demo):
    totals = demo.margins.groupby("variable")["total"].sum()
    assert totals.to_numpy() == pytest.approx(demo.probability["base_weight"].sum())
    assert demo.probability.groupby("stratum")["neighbourhood"].nunique().min() >= 2


def test_the_opt_in_sample_is_biased_and_the_blend_is_not(demo, tmp_path):
    truth = demo.truth.set_index(["outcome", "level"])["truth"]
    assert (demo.nonprobability["volunteers"] == "Yes").mean() > truth["volunteers", "Yes"] + 0.05
    estimates = svyblend.weight(None, None, demo.write(tmp_path)).estimates
    overall = estimates[estimates["by"].isna()].merge(demo.truth)
    assert len(overall) == len(truth)
    assert ((overall["estimate"] - overall["truth"]).abs() < 3.5 * overall["se"]).all()


def test_writing_twice_is_fine_but_a_users_file_is_never_replaced(demo, tmp_path):
    study = demo.write(tmp_path)
    assert demo.write(tmp_path) == study
    study.write_text("mine")
    (tmp_path / "opt_in.csv").unlink()
    with pytest.raises(svyblend.InputError, match=r"study\.toml"):
        demo.write(tmp_path)
    assert study.read_text() == "mine" and not (tmp_path / "opt_in.csv").exists()
