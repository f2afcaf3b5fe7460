import numpy as np
import pandas as pd
from scipy.stats import norm

from svyblend.disclosure.public import PublicTables
from svyblend.report.gaps import clear_gaps
from svyblend.report.vendors import vendor_sentences, vendors_section


def test_a_skewed_vendor_is_named_and_a_tiny_one_is_withheld(blend):
    def add_vendors(probability, opt_in, study):
        opt_in["vendor"] = ["Tiny"] * 3 + list(np.resize(["Fair", "Skewed"], len(opt_in) - 3))
        opt_in.loc[opt_in["vendor"] == "Skewed", "sleep_hours"] += 2
        study["nonprobability"]["vendor"] = "vendor"

    result = blend(change=add_vendors)
    assert next(vendor_sentences(result.tables)).startswith("The vendor “Skewed” is biased on “sleep_hours”")
    summary, gaps = vendors_section(result.study, PublicTables(result.study, result.tables)).blocks
    assert [row[0] for row in summary.rows] == ["Fair", "Skewed"]
    assert summary.rows[1][1] == "sleep_hours" and 1.7 < float(summary.rows[1][2]) < 2.3
    assert {row[2] for row in gaps.rows} == {"Fair", "Skewed"}


def test_a_long_questionnaire_needs_a_larger_gap_before_it_is_called_clear():
    by_chance = pd.DataFrame({"z": norm.ppf((np.arange(600) + 0.5) / 600)})
    assert by_chance["z"].max() > 3 and clear_gaps(by_chance).empty
    assert clear_gaps(pd.concat([by_chance, pd.DataFrame({"z": [-4.5]})]))["z"].tolist() == [-4.5]
    assert clear_gaps(pd.DataFrame({"z": [3.2, 2.9, 0.1]}))["z"].tolist() == [3.2]
