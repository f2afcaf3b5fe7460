import numpy as np
import pandas as pd
import pytest

import svyblend
from svyblend.core.tables.rules import require_invariants
from svyblend.data_contracts.inspection import Inspection
from svyblend.demo.survey import make_demo
from svyblend.errors import CheckError
from svyblend.study.schema import load_study
from svyblend.study.thresholds import judge

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.ThresholdWarning")


@pytest.fixture(scope="module")
def result():
    demo = make_demo(120, 200)
    study = demo.study | {"variance": {"replicates": 4}}
    return svyblend.weight(demo.probability, demo.nonprobability, study)


def failures(inspection):
    return {row["check"] for row in inspection.rows() if row["status"] == "failed"}


def with_cell(frame, column, value):
    values = frame[column].astype(object if isinstance(value, str) else float)
    values.iloc[1] = value
    return frame.assign(**{column: values})


def test_sound_tables_pass(result):
    inspection = Inspection(result.study)
    inspection.inspect(result.tables, result.tables)
    inspection.enforce()
    assert set(inspection.table()["kind"]) == {"schema", "weights", "threshold"}


@pytest.mark.parametrize(
    ("table", "spoil", "check"),
    [
        ("weights", lambda frame: frame.drop(columns="weight"), "columns"),
        ("covariates", lambda frame: frame.drop(columns="sex"), "columns"),
        ("covariates", lambda frame: with_cell(frame, "sex", "secret"), "levels"),
        ("covariates", lambda frame: with_cell(frame, "hours_online", np.inf), "range"),
        ("respondents", lambda frame: with_cell(frame, "id", frame["id"].iloc[0]), "unique"),
        ("respondents", lambda frame: frame.iloc[:0], "not_empty"),
        ("pseudo_weights", lambda frame: with_cell(frame, "pseudo_weight", np.nan), "not_missing"),
        ("pseudo_weights", lambda frame: with_cell(frame, "pseudo_weight", np.inf), "range"),
        ("pseudo_weights", lambda frame: with_cell(frame, "pseudo_weight", -1e-9), "range"),
        ("raked_weights", lambda frame: frame.assign(raked_weight=frame["raked_weight"] * 1.00001), "total"),
        ("weights", lambda frame: frame.iloc[:0], "aligned"),
        ("margin_fit", lambda frame: with_cell(frame, "blended_error", 1e-5), "margins"),
        ("margin_fit", lambda frame: with_cell(frame, "raked_error", np.nan), "not_missing"),
    ],
)
def test_a_broken_invariant_stops_the_run_and_quotes_no_value(result, table, spoil, check):
    made, inspection = {table: spoil(result.tables[table])}, Inspection(result.study)
    inspection.inspect(made, result.tables | made)
    assert check in failures(inspection) and "secret" not in str(inspection.rows())
    with pytest.raises(CheckError, match="cannot be waived"):
        inspection.enforce(thresholds=False)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0])
def test_one_bad_replicate_weight_is_found(result, value):
    name, inspection = "replicate_weights_001", Inspection(result.study)
    inspection.note_chunk({name: with_cell(result.tables[name], "replicate_3", value)}, result.tables)
    inspection.inspect_chunks()
    assert failures(inspection)


@pytest.mark.parametrize(("waiver", "beyond"), [(None, "failed"), ("Known.", "waived")])
def test_thresholds_are_judged_and_a_measure_that_cannot_be_computed_fails(result, waiver, beyond):
    limits = {"design_effect": {"warn": 2, "stop": 3, "waiver": waiver}}
    study = load_study(result.study.model_dump() | {"checks": limits})
    values = [1.0, 2.0, 2.5, 3.0, 3.5, np.inf, np.nan]
    measures = pd.DataFrame({"measure": "design_effect", "subject": list("abcdefg"), "value": values})
    inspection, made = Inspection(study), {"estimate_quality": measures}
    inspection.inspect(made, made | {"gains": pd.DataFrame()})
    judged = inspection.table().query("kind == 'threshold'")
    assert judged["status"].tolist() == ["passed"] * 2 + ["warning"] * 2 + [beyond] * 3
    assert "could not be computed" in judged["message"].iloc[-1]


def test_a_measure_without_a_stopping_level_fails_too_if_it_cannot_be_computed(result):
    measures = pd.DataFrame({"measure": ["departure"], "subject": "smoker", "value": np.nan})
    assert judge("estimate_quality", measures, result.study.checks)[0]["status"] == "failed"


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_how_pandas_holds_the_ids_is_no_fault(result, dtype):
    weights = result.tables["weights"]
    pieces = pd.concat([weights[:50], weights[50:]]).astype({"id": dtype, "source": dtype})
    require_invariants(["weights"], result.tables | {"weights": pieces})
