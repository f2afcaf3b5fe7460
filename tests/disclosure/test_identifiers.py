import numpy as np
import pandas as pd
import pytest

from svyblend.disclosure.identifiers import identifying

PEOPLE = [f"Person {number}" for number in range(30)]


def column(values):
    return pd.Categorical(values) if isinstance(values[0], str) else np.array(values, float)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("Q9", ["a@example.org", "b.c@mail.example.co.uk"], "e-mail addresses"),
        ("comment", [*PEOPLE, "write to me at a@example.org please"], "e-mail addresses"),
        ("V6", ["192.0.2.1", "2001:db8::1"], "IP addresses"),
        ("Q10", ["(202) 555-0100", "+44 20 7946 0000"], "telephone numbers"),
        ("RecipientLastName", PEOPLE, "people's names"),
        ("phone_number", range(2025550100, 2025550130), "telephone numbers"),
        ("LocationLatitude", np.tile(np.linspace(30.1, 45.2, 25), 8), "coordinates"),
        ("PROLIFIC_PID", PEOPLE, "ids on other platforms"),
        ("email", ["Yes", "No"] * 10, None),
        ("phone", np.tile(np.arange(40), 10), None),
        ("brand_name", PEOPLE, None),
        ("time", ["10:30:15", "2027-03-01", "1.234.567"], None),
        ("comment", ["Meet @ 5. Or not", "@someone"], None),
    ],
)
def test_identifiers_are_known_by_values_or_names(name, values, kind):
    assert identifying(name, "", column(values), labelled=False) == kind


def test_a_questions_wording_counts_as_its_name():
    assert identifying("Q45", "What is your full name?", column(PEOPLE), labelled=False) == "people's names"
