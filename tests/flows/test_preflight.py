import pandas as pd
import pytest
from commands import edit, small_study

from svyblend.errors import InputError
from svyblend.flows.dry_run import plan_run
from svyblend.study.schema import load_study


def test_check_lists_at_once_what_would_stop_later_stages(tmp_path):
    study = small_study(tmp_path, more="[composite]\ncap = 4")
    assert plan_run(load_study(study), tmp_path / "runs").stages

    probability = pd.read_csv(tmp_path / "probability.csv")
    probability.loc[probability["stratum"] == 1, "neighbourhood"] = 1
    probability["household_size"] += 100
    probability.to_csv(tmp_path / "probability.csv", index=False)
    edit(study, "cap = 4", "cap = 1.01")
    with pytest.raises(InputError) as caught:
        plan_run(load_study(study), tmp_path / "runs")
    codes = {problem.code for problem in caught.value.problems}
    assert codes == {"single-psu", "covariate-separates", "level-out-of-reach"}
