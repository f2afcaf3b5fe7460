import numpy as np
import pandas as pd
import pytest

from svyblend import InputError
from svyblend.analysis.conditions import Condition
from svyblend.analysis.operands import Operand
from svyblend.readers.codebook import MissingCodes

FRAME = pd.DataFrame(
    {
        "sex": ["Female", "male", None, "FEMALE", "Male"],
        "age": ["17", "40", "65", "NA", "18"],
        "party": [1, 2, 3, -9, 2],
        "degree of.study": pd.Categorical(["Low", "High", "Mid", None, "Low"], ["Low", "Mid", "High"], True),
        "day": ["2027-03-01", "2027-03-02 09:30", None, "2027-11-01", "2026-12-31"],
        "done": [True, False, True, True, False],
        "said": ["female", "Female", "Male", "Other", "male"],
    }
)
LABELS = {"party": {"1": "Left", "2": "Centre", "3": "Right", "4": "Don't vote"}}


def column(name):
    return Operand.of_column(FRAME[name], LABELS.get(name), MissingCodes(["-9"]))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sex == 'Female'", [0, 3]),
        ("sex != 'Female'", [1, 4]),
        ("not (age >= 18)", [0]),
        ("sex = “male” & age>=18 & age < 30", [4]),
        ("18 <= age < 65", [1, 4]),
        ("missing(sex) OR is.na(age)", [2, 3]),
        ("sex == 'Female' or age > 60", [0, 2, 3]),
        ("party in ['Left', 3]", [0, 2]),
        ("party %in% c(1, 3)", [0, 2]),
        ("party not in ('Left')", [1, 2, 4]),
        ("party >= 'Centre'", [1, 2, 4]),
        ('party == "Don\'t vote"', []),
        ("`degree of.study` > 'Low'", [1, 2]),
        ("age / party < 2 * 10 - -0.5", [0, 1, 4]),
        ("done and not missing(party)", [0, 2]),
        ("done == false", [1, 4]),
        ("day >= '2027-03-02'", [1, 3]),
        ("sex != said", [1, 3]),
    ],
)
def test_a_condition_picks_its_rows_and_leaves_out_the_unknown(text, rows):
    assert np.flatnonzero(Condition(text).holds(column)).tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1 == 1",
        "len(sex) > 1",
        "sex.upper() == 'A'",
        "sex[0] == 'F'",
        "age ** 2 > 1",
        "sex == 'Female",
        "age +",
        "age > 1; age",
        "sex in said",
        "(" * 300 + "age > 1" + ")" * 300,
        "not " * 900 + "done",
        "a" * 9000,
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_unread(text):
    with pytest.raises(InputError):
        Condition(text)


@pytest.mark.parametrize("text", ["sex == 'Femal'", "sex > 'Female'", "sex > 1", "age", "party == 'Lefty'"])
def test_a_slip_is_refused_without_respondents_values(text):
    with pytest.raises(InputError) as caught:
        Condition(text).holds(column)
    assert "male" not in str(caught.value).replace("Female", "")
