"""The exported R lines give our degrees of freedom, and so our intervals, on any version of survey."""

import json
import shutil
import subprocess

import pytest
from pairs import mixed_study, overall, pair, weigh

from svyblend.export.write import export_respondents

CHECK = """
if (!requireNamespace("survey", quietly = TRUE)) quit(status = 77)
source("out.csv.R")
women <- subset(design, sex == levels(factor(sex))[1])
freedom <- c(degf(design), degf(women), svyglm(hours_online ~ 1, women)$df.residual)
interval <- confint(svymean(~hours_online, design, na.rm = TRUE), df = degf(design))
cat("[", paste(format(c(freedom, interval), digits = 15), collapse = ","), "]", file = "found.json")
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on PATH.")
def test_r_has_our_degrees_of_freedom_in_the_design_its_subsets_and_its_models(tmp_path):
    study = mixed_study("kw-main", variance={"replicates": 30, "degrees_of_freedom": 7})
    result = weigh(*pair("mixed"), study)
    export_respondents(result.study, result.tables, tmp_path / "out.csv")
    (tmp_path / "check.R").write_text(CHECK)
    finished = subprocess.run(["Rscript", "check.R"], cwd=tmp_path, capture_output=True, text=True)
    if finished.returncode == 77:
        pytest.skip("R lacks survey.")
    assert finished.returncode == 0, finished.stderr
    ours = overall(result, "hours_online")
    assert json.loads((tmp_path / "found.json").read_text()) == pytest.approx(
        [7, 7, 7, ours.lower, ours.upper]
    )
