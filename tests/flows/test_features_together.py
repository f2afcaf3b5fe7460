"""Features that are built apart and used together."""

import numpy as np
import pandas as pd
import pytest
import waves
from commands import Command, manifests, small_study
from pairs import weigh

import svyblend
from svyblend.planning import Request, plan_cases

SCORE_BANDS = {"band": {"column": "score", "bands": {"Low": -100, "High": 50}}}


@pytest.fixture
def samples():
    return waves.samples(np.random.default_rng(1))


def alone(**sections):
    return {name: keys for name, keys in waves.study(**sections).items() if name != "nonprobability"}


def test_a_variable_may_be_prepared_for_tables_alone(samples):
    result = weigh(samples[0], None, alone(prepare=SCORE_BANDS, tables={"banner": ["band"]}))
    assert [head.label for head in result.book()["q0"].heads] == ["Total", "Low", "High"]


@pytest.mark.parametrize("blended", [True, False])
def test_a_rule_that_no_weight_needs_must_still_work(samples, blended):
    prepare = {"band": {"column": "score", "bands": {"High": 50}}}
    study = (waves.study if blended else alone)(prepare=prepare)
    with pytest.raises(svyblend.InputError, match="below the lowest band"):
        weigh(samples[0], samples[1] if blended else None, study)


def test_a_wave_without_a_probability_sample_needs_only_margins_of_the_reference(samples):
    study = waves.study(rake={"margins": ["age"]}, reference={"weight": "w"})
    reference = waves.people(np.random.default_rng(2), 2000)[["age", "w"]]
    first = weigh(*samples, study, reference=reference, history=[])
    del study["probability"]
    opt_in = waves.samples(np.random.default_rng(3))[1]
    second = weigh(None, opt_in, study, reference=reference, history=[first])
    unweighted = [(opt_in[name].dropna() == "Yes").mean() for name in waves.QUESTIONS]
    errors = [
        np.abs(np.array(shares) - waves.TRUTH).mean()
        for shares in (waves.yes(second)["estimate"], unweighted)
    ]
    assert errors[0] < errors[1] / 2


def test_a_plan_takes_groups_that_are_no_covariates(samples):
    result = weigh(*samples, waves.study(prepare=SCORE_BANDS))
    advice = plan_cases(result.study, result.tables, Request(50, ["2.5"], 20_000, groups=["band"]))[1][
        "advice"
    ]
    assert advice["group"].dropna().tolist() == ["Low", "High"]


def test_the_weights_after_nonresponse_are_described(samples):
    drawn = samples[0].assign(status=np.resize(["complete", "complete", "refusal"], 300))
    tables = weigh(drawn, None, alone(nonresponse={"disposition": "status"})).tables
    totals = tables["design_effects"].set_index("stage")["total"]
    assert totals[["base", "nonresponse"]].tolist() == pytest.approx([4000, 6000])
    assert tables["margin_fit"].groupby("margin")["base"].sum().tolist() == pytest.approx([6000, 6000])


def test_tick_boxes_that_one_vendor_lacks_are_not_counted_as_unticked(samples):
    alder, birch = samples[1][:600], samples[1][600:]
    alder = alder.assign(tv=np.resize(["Yes", None], 600), radio=np.resize(["Yes", None, None], 600))
    result = weigh(samples[0], {"alder": alder, "birch": birch}, waves.study(variance={"replicates": 0}))
    table = result.crosstab("media", set=["tv", "radio"])
    assert table.bases.iloc[0, 0] == 600
    assert table.estimates.iloc[:, 0].tolist() == pytest.approx([1 / 2, 1 / 3], abs=0.04)


def test_a_vendor_keeps_its_name_when_its_file_is_the_only_one_listed(samples, tmp_path):
    samples[1].to_csv(tmp_path / "birch.csv", index=False)
    study = waves.study(nonprobability={"file": [tmp_path / "birch.csv"]})
    assert weigh(samples[0], None, study, history=[]).tables["tracked_vendors"]["vendor"].tolist() == [
        "birch"
    ]


def test_an_export_has_what_prepare_makes_but_no_identifier(samples, tmp_path):
    panel = samples[0].assign(email=[f"p{row}@example.org" for row in range(300)])
    prepare = SCORE_BANDS | {"q1": {"recode": {"Aye": "Yes"}}, "email": {"missing": "none"}}
    with pytest.warns(UserWarning, match="identify people: email"):
        weigh(panel, None, alone(prepare=prepare)).export(tmp_path / "out.csv")
    exported = pd.read_csv(tmp_path / "out.csv")
    assert ((exported["band"] == "High") == (exported["score"] >= 50)).all()
    assert ((exported["q1"] == "Aye") == (exported["q1_original"] == "Yes")).all()
    assert "example.org" not in (tmp_path / "out.csv").read_text()


def test_ids_that_are_addresses_are_exported_only_if_kept(samples, tmp_path):
    result = weigh(samples[0].assign(id=[f"p{row}@example.org" for row in range(300)]), None, alone())
    with pytest.warns(UserWarning, match="identify people: id"):
        result.export(tmp_path / "out.csv")
    assert "example.org" not in (tmp_path / "out.csv").read_text()
    result.export(tmp_path / "kept.csv", keep=["id"])
    assert pd.read_csv(tmp_path / "kept.csv")["id"].str.contains("@").all()


def test_the_methods_statement_takes_no_change_to_the_reference_for_one_to_respondents(samples, tmp_path):
    reference = waves.people(np.random.default_rng(2), 2000).rename(columns={"age": "AGE_BAND"})
    keys = {"weight": "w", "where": "score > 40", "rename": {"AGE_BAND": "age"}}
    result = weigh(
        samples[0],
        None,
        alone(rake={"margins": ["age", "q1"]}, reference=keys, prepare={"q1": {"impute": True}}),
        reference=reference,
    )
    result.report(tmp_path / "report.html")
    statement = (tmp_path / "report.html").read_text().rpartition("Methods statement")[2]
    assert "were imputed" in statement
    assert not any(words in statement for words in ("left out", "rename", "kept their share"))


def test_a_slip_in_the_tables_refuses_a_run_before_any_weighting(server, tmp_path):
    study = small_study(tmp_path, more='[tables]\nbanner = ["sexx"]')
    assert "sexx" in Command(server, tmp_path, "run", study).wait(2).err
    [record] = manifests(tmp_path)
    assert [stage["name"] for stage in record["stages"]] == ["ingest", "validate"]
