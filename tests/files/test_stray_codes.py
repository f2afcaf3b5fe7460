import numpy as np
import pytest
from files.survey_files import problems, samples, study, validated

from svyblend.stages.validate.stray_codes import stray_codes


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-99, 20, 30, 999, np.nan], [-99, 999]),
        ([0, 1, 5, 98, 99], [98, 99]),
        ([18, 60, 99], []),
        ([-9, -3, 4], []),
        ([-1, 0, 1], []),
        ([np.nan], []),
    ],
)
def test_only_usual_codes_far_from_the_rest_are_stray(values, codes):
    assert stray_codes(np.array(values, float)).tolist() == codes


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
