import pytest
from scipy.stats import ttest_ind_from_stats

from svyblend.warehouse.audit.diff_estimates import EstimateRow, estimate_changes


def test_a_change_is_judged_by_welchs_test():
    key = ("smoker", "Yes", None, None)
    old, new = {key: EstimateRow(0.20, 0.01, 0.21)}, {key: EstimateRow(0.25, 0.02, 0.24)}
    [change] = estimate_changes(old, new, (15, 8))["changes"]
    expected = ttest_ind_from_stats(0.20, 0.01 * 4, 16, 0.25, 0.02 * 3, 9, equal_var=False)
    assert (change["p_value"], change["probability_change"]) == pytest.approx((expected.pvalue, 0.03))


def test_runs_with_the_same_probability_sample_are_not_tested(cli, home):
    estimates = cli("diff", "one", "two")["estimates"]
    assert not estimates["tested"] and {row["p_value"] for row in estimates["changes"]} == {None}
    assert "No change is tested" in cli("diff", "one", "two", as_json=False)


def test_a_release_stands_for_its_run(cli, home, ids):
    assert cli("show", "one")["run_id"] == ids.first
    traces = cli("trace", ids.first, "1")["traces"]
    (home / "runs" / ids.first).rename(home / "elsewhere")
    assert cli("trace", "one", "1")["traces"] == traces
