import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svyblend.errors import InputError
from svyblend.simulation import Simulation, load_design, shipped_designs
from svyblend.simulation.formula import FormulaError, evaluate

COLUMNS = {"x": np.array([-2.0, 0.5, np.nan]), "sex": np.array(["F", "M", None], object), "a b": np.ones(3)}


def value_of(formula):
    return evaluate(formula, COLUMNS, np.random.default_rng(0)).tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2 * (sex == 'F') + (x > 0) + (x < 1)", [3, 2, 0]),
        ("0.35 if sex in ['F', 'M'] and not x < 0 else 0.03", [0.03, 0.35, 0.03]),
        ("cut(x, [0], ['low', 'high'])", ["low", "high", None]),
        ("missing(x) or -3 < x <= -2", [True, False, True]),
        ("column('a b') - 2 ** 2", [-3, -3, -3]),
        ("9 ** 9 ** 9 ** 9", [np.inf] * 3),
    ],
)
def test_formulas(formula, expected):
    assert value_of(formula) == expected


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("open('f')", "no function"),
        ("x.real", "may use only"),
        ("x ^ 2", "may use only"),
        ("0.3 x", "not a formula"),
        ("sex == 'W'", "No row has the level"),
        ("2 * sex", "Text stands where"),
        ("sx == 'F'", "Did you mean 'sex'"),
        ("-" * 1500 + "x", "nested too deeply"),
    ],
)
def test_a_bad_formula_names_its_cause(formula, cause):
    with pytest.raises(FormulaError, match=cause):
        value_of(formula)


@pytest.mark.parametrize("name", shipped_designs())
def test_shipped_designs_load(name):
    design = load_design(name)
    assert design.simulation.name == name
    assert bool(design.reference.mse) == (name == "kern")


def test_the_published_tables_average_as_printed():
    published = load_design("kern").reference
    for table, scale, printed in (
        (published.mse, 1e4, [0.77, 3.51, 1.74, 2.68, 1.95, 1.80, 1.34, 1.41]),
        (published.relative_bias, 100, [2.89, 8.76, 5.27, 7.59, 5.23, 4.94, 3.75, 3.69]),
        (published.cv, 1, [0.87, 0.60, 0.68, 0.60, 0.81, 0.87, 0.87, 0.75]),
    ):
        averages = np.abs([list(row.values()) for row in table.values()]).mean(axis=0)
        assert scale * averages == pytest.approx(printed, abs=0.011)


def test_overrides_hold_for_every_method():
    design = load_design("kern", trials=80, seed=1, methods=["kw-gbm", "true", "psas"], settings=["C"])
    assert list(design.settings) == ["C"]
    assert design.simulation.seed == 1
    assert [method.trials for method in design.methods.values()] == [None] * 3
    assert design.methods["true"].covariates == {"s": "numeric"}
    assert design.probability_of("C").size == 5000
    assert load_design(design) == design


def test_a_design_that_extends_itself_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    with pytest.raises(InputError, match="extends itself"):
        load_design(tmp_path / "a.toml")


def test_every_bad_key_is_told_at_once(design):
    design["settings"]["web"]["selecton"] = "age"
    design["probability"]["psu"] = "block"
    design["simulation"]["trials"] = 10**9
    with pytest.raises(InputError) as raised:
        load_design(design)
    assert len(raised.value.problems) == 3
    assert "settings.web.selecton is not known. Hint: Did you mean 'selection'?" in str(raised.value)


def test_every_misfit_with_the_population_is_told_at_once(design, people):
    design["covariates"] |= {"regoin": "nominal", "income": {"ordinal": ["Low", "Middle"]}}
    design["settings"] |= {
        "big": {"size": 3000, "selection": "sex == 'Male'"},
        "odd": {"size": 9, "remove": 35},
    }
    with pytest.raises(InputError) as raised:
        Simulation(design, people)
    assert len(raised.value.problems) == 4
    for cause in (
        "Did you mean 'region'",
        "levels that its list lacks",
        "rows that can be drawn",
        "from 0 to 1",
    ):
        assert cause in str(raised.value)


def test_a_variable_cannot_take_the_place_of_the_base_weight(design, people):
    design["covariates"]["sample_weight"] = "numeric"
    with pytest.raises(InputError, match="name is taken"):
        Simulation(design, people.assign(sample_weight=1.0))


def test_a_bad_override_of_the_study_names_the_method(design, people):
    design["methods"]["kw-main"] = {"pseudo_weights": {"kernal": "gaussian"}}
    with pytest.raises(InputError, match=r"methods\.kw-main: .*Did you mean 'kernel'"):
        Simulation(design, people)


def test_a_population_as_people_save_it_gives_the_clean_truth(design, people, tmp_path):
    typed = people.assign(sex=people["sex"].where(people.index % 7 > 0, " " + people["sex"].str.upper()))
    typed.rename(columns={"ill": "ILL"}).to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig"
    )
    from_file = Simulation(load_design(design, population=tmp_path / "a.csv")).draw("web", 0)
    clean = Simulation(design, people).draw("web", 0)
    pd.testing.assert_frame_equal(from_file.truth, clean.truth)
    pd.testing.assert_frame_equal(from_file.nonprobability, clean.nonprobability)


def test_the_manuals_design_runs(people):
    manual = (Path(__file__).parents[2] / "docs" / "simulation.md").read_text(encoding="utf-8")
    design = tomllib.loads(manual.partition("```toml")[2].partition("```")[0])
    renamed = people.rename(columns={"ill": "asthma", "party": "education", "hours": "bmi"})
    renamed = renamed.replace({"West": "Scotland"}).assign(online=np.where(people["block"] < 25, "Yes", "No"))
    runs = Simulation(load_design(design, replicates=0), renamed).run([0], workers=1).runs
    assert len(runs) == 8
    assert runs["failure"].isna().all()
