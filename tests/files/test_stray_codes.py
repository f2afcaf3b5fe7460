import numpy as np
import pyreadstat
import pytest
from files.survey_files import problems, samples, study, validated

from svyblend.stages.validate.stray_codes import stray_codes


def to_digits(values, digits):
    unit = 10 ** (np.floor(np.log10(np.maximum(values, 1))) - digits + 1)
    return np.round(values / unit) * unit


ORDINARY = {
    "eleven points": lambda r, n: r.integers(0, 11, n),
    "five points": lambda r, n: r.integers(1, 6, n),
    "thermometer": lambda r, n: np.where(r.random(n) < 0.9, 5 * r.integers(0, 21, n), r.integers(0, 101, n)),
    "signed": lambda r, n: r.integers(-3, 4, n),
    "widely signed": lambda r, n: np.round(r.normal(r.uniform(-4, 4), 4, n)).clip(-10, 10),
    "age": lambda r, n: r.integers(18, 91, n),
    "year": lambda r, n: r.integers(1930, 2008, n),
    "score": lambda r, n: r.normal(size=n),
    "income": lambda r, n: np.round(r.lognormal(10, 0.9, n)),
    "wealth": lambda r, n: to_digits(1000 * (1 + r.pareto(r.uniform(0.8, 2), n)), r.integers(1, 5)),
    "profit": lambda r, n: to_digits(r.lognormal(9, 1.3, n), 2) * np.where(r.random(n) < 0.02, -1, 1),
    "rare spending": lambda r, n: np.round(r.lognormal(6, 1.5, n)) * (r.random(n) < 0.02),
    "visits": lambda r, n: r.negative_binomial(r.uniform(0.2, 2), r.uniform(0.05, 0.6), n),
    "rare events": lambda r, n: r.poisson(r.uniform(0.01, 0.5), n),
    "times a year": lambda r, n: r.choice([0, 1, 4, 12, 52, 365], n),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_values_hold_no_stray_code(kind):
    generator = np.random.default_rng(13)
    for size in [100, 1000, 5000] * 20:
        assert stray_codes(ORDINARY[kind](generator, size).astype(float)).tolist() == []


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("eleven points", [-9, -8, -1]),
        ("eleven points", [-1]),
        ("eleven points", [55]),
        ("eleven points", [-99, 77, 88, 999]),
        ("five points", [8, 9]),
        ("five points", [-2, -1]),
        ("thermometer", [996, 998, 999]),
        ("thermometer", [500]),
        ("signed", [-9]),
        ("widely signed", [-88, -77, -66]),
        ("age", [99]),
        ("age", [-3]),
        ("year", [0, 9999]),
        ("score", [999.9]),
        ("income", [9_999_999]),
        ("income", [-1, 999_998]),
        ("wealth", [99_999]),
        ("profit", [-9]),
    ],
)
def test_codes_are_found_by_where_they_lie(kind, codes):
    values = np.r_[ORDINARY[kind](np.random.default_rng(1), 1000), np.repeat(codes, 12), np.nan]
    assert stray_codes(values).tolist() == codes


@pytest.mark.parametrize(
    ("top", "code", "label", "is_stray"),
    [
        (10, 99, "Not sure", True),
        (10, 12, "わからない", True),
        (7, 9, "9. Weiß nicht", True),
        (97, 99, "Ne sait pas", True),
        (100, 250, "Kan ikke svare", True),
        (10, 11, "Completely", False),
        (90, 99, "99 or older", False),
    ],
)
def test_one_labelled_code_off_the_scale_is_stray_in_any_language(top, code, label, is_stray):
    values = np.r_[np.arange(top + 1.0).repeat(2), code]
    assert stray_codes(values, {str(code): label}).tolist() == [code] * is_stray


def test_a_labelled_code_is_refused_with_its_label(tmp_path):
    probability, opt_in = (frame.assign(trust=frame["id"] % 11) for frame in samples())
    probability.loc[:3, "trust"] = 99
    labels = {"trust": {0: "None", 10: "Full", 99: "Nie wiem"}}
    pyreadstat.write_sav(probability, path := tmp_path / "p.sav", variable_value_labels=labels)
    keys = study(probability={"file": path}, outcomes={"trust": "numeric"})
    assert [each.examples for each in problems(keys, None, opt_in)] == [("99 = Nie wiem",)]
    keys["probability"]["missing"] = ["Nie wiem"]
    assert validated(keys, None, opt_in)["outcomes"]["trust"].max() == 10


def test_an_undeclared_code_is_refused_until_the_study_says_what_it_is():
    probability, opt_in = samples()
    opt_in.loc[:1, "age"] = 999
    [problem] = problems(study(), probability, opt_in)
    assert (problem.code, problem.column, problem.count, problem.examples) == (
        "missing-unclear",
        "age",
        2,
        ("999",),
    )
    banded = study(covariates={"age": "nominal"}, prepare={"age": {"bands": {"young": 18, "old": 50}}})
    assert problems(banded, probability, opt_in) == (problem,)
    for rule, kept in (({"missing": [999]}, 0), ({"recode": {"999": 999}}, 2)):
        ages = validated(study(prepare={"age": rule}), probability, opt_in)["covariates"]["age"]
        assert (ages == 999).sum() == kept
