"""The area model's inputs: as people save them, and when they are wrong."""

import numpy as np
import pandas as pd
import pytest
from states import cells, people, samples, study, weigh

import svyblend
from svyblend.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.ThresholdWarning")
QUICK = {"variance": {"replicates": 0}, "study": {"method": "ipsw-main"}}
SAMPLES = samples(sizes=(300, 600))
KNOWN = people().groupby("state")[["past_vote", "region"]].first().reset_index()


@pytest.fixture(scope="module")
def result():
    return weigh(*SAMPLES, **QUICK)


def test_intervals_need_no_replicates(result):
    found = result.areas("votes", "state")
    assert (found["lower"] < found["upper"]).all() and found["n"].sum() == 2 * 900


def test_areas_may_be_numbers_typed_in_different_ways(result):
    def numbered(rows, kind):
        return rows.assign(state=(rows["state"].str[1:].astype(int) + 100).astype(kind))

    found = weigh(numbered(SAMPLES[0], int), numbered(SAMPLES[1], float), numbered(cells(), str), **QUICK)
    found = found.areas("votes", "STATE")
    assert found["group"].iloc[0] == "100"
    assert found["estimate"].tolist() == result.areas("votes", "state")["estimate"].tolist()


def test_respondents_with_no_area_or_no_covariate_still_count(result):
    gaps = [rows.assign(state=rows["state"].mask(rows["id"] % 10 == 0)) for rows in SAMPLES]
    gaps[1]["age"] = gaps[1]["age"].mask(gaps[1]["id"] % 7 == 0)
    found = weigh(*gaps, **QUICK).areas("votes", "state", predictors=KNOWN)
    assert len(found) == 80 and found["n"].sum() == 2 * 810
    assert np.corrcoef(found["estimate"], result.areas("votes", "state")["estimate"])[0, 1] > 0.8


def test_a_number_is_poststratified_in_bands():
    reference, keys = people()[["state", "score"]][:20_000], study() | QUICK
    keys |= {"covariates": {"score": "numeric"}, "reference": {}, "rake": {}, "areas": {"by": "state"}}
    tables = svyblend.weight(*SAMPLES, keys, reference).tables
    assert tables["area_cells"]["score"].nunique() == 6
    terms = tables["area_components"].groupby("outcome")["term"].agg(set)
    assert "score" in terms["votes"] - terms["score"]


def test_without_a_reference_the_weighted_file_is_the_population():
    result = weigh(*SAMPLES, None, areas={"by": "state", "outcomes": "votes"}, **QUICK)
    found = result.tables["area_estimates"].query("level == 'yes'")
    assert found["population"].to_numpy() == pytest.approx(result.data.groupby("state")["weight"].sum())
    assert list(result.tables["area_variables"])[2:] == ["state", "region"]
    with pytest.raises(InputError, match="Only a reference can say"):
        result.areas("votes", "state", variables="age")


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet"])
def test_the_study_reads_its_predictors_from_a_file(result, tmp_path, ending):
    path = tmp_path / f"known{ending}"
    saved = pd.concat([KNOWN, KNOWN[:1].assign(state="elsewhere")]).rename(columns={"state": "State"})
    if ending == ".csv":
        saved.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")
    else:
        (saved.to_excel if ending == ".xlsx" else saved.to_parquet)(path, index=False)
    staged = weigh(*SAMPLES, areas={"by": "state", "outcomes": "votes", "predictors": path}, **QUICK)
    expected = result.areas("votes", "state", predictors=KNOWN)["estimate"].to_numpy()
    assert staged.tables["area_estimates"]["estimate"].to_numpy() == pytest.approx(expected)
    assert staged.areas("votes", "state")["estimate"].to_numpy() == pytest.approx(expected)
    assert len(staged.areas("votes", "region")) == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "stat"}, "Did you mean 'state'"),
        ({"by": "town"}, 'The reference lacks this variable.*population = "weights"'),
        ({"by": []}, "by"),
        ({"population": "census"}, "population"),
        ({"variables": ["age", "party"]}, "'party': The reference lacks"),
        ({"questions": "vote"}, "Did you mean 'votes'"),
        ({"questions": "state"}, "cannot be estimated by itself"),
        ({"predictors": KNOWN[2:]}, "2 of the 40 areas have no row. Found: 'S00', 'S01'"),
        ({"predictors": pd.concat([KNOWN, KNOWN[:1]])}, "1 of the 40 areas have several rows"),
        ({"predictors": KNOWN.rename(columns={"state": "name"})}, "lacks this column that names the areas"),
        ({"predictors": KNOWN.assign(past_vote=KNOWN["past_vote"][1:])}, "'past_vote', 1 row: It is empty"),
        ({"predictors": KNOWN.assign(past_vote=["12 or so", *KNOWN["past_vote"][1:]])}, "'past_vote', 1 row"),
        ({"predictors": KNOWN[["state"]]}, "0 predictors"),
        ({"predictors": "known.csv"}, "not a pandas DataFrame"),
    ],
)
def test_a_wrong_request_names_its_cause_and_leaves_the_result_sound(result, options, message):
    with pytest.raises(InputError, match=message):
        result.areas(**{"questions": "votes", "by": "state"} | options)
    assert len(result.areas("votes", "region")) == 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": {"S07": "Seventh"}}, "nobody in 1 of the respondents' areas. Found: 'S07'"),
        ({"region": {"east": "E"}}, "has levels that the other lacks"),
    ],
)
def test_a_reference_that_is_coded_otherwise_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        weigh(*SAMPLES, cells().replace(change), areas={"by": "state"}, **QUICK)


def test_the_section_must_name_outcomes():
    with pytest.raises(InputError, match="outcomes names 'vote'"):
        weigh(*SAMPLES, areas={"by": "state", "outcomes": "vote"})
    with pytest.raises(InputError, match="nothing to estimate"):
        weigh(*SAMPLES, areas={"by": "state"}, outcomes={})


def test_a_model_that_is_too_large_is_refused():
    rows = samples(sizes=(3000, 10))[0]
    rows = rows.assign(first=rows["id"] % 700, second=rows["id"] // 4)
    result = weigh(rows, None, None, covariates={}, variance={"replicates": 0})
    with pytest.raises(InputError, match="the limit is"):
        result.areas("votes", ["first", "second", "town"])
    with pytest.raises(InputError, match="answers; the limit is 30"):
        result.areas("state", "region")
