import numpy as np
import pandas as pd
import pytest
from files.survey_files import EDUCATION, changes, problems, samples, study, validated
from hypothesis import given, settings
from hypothesis import strategies as st

import svyblend
from svyblend.errors import InputError
from svyblend.readers import limits

SEX = {"Female": 60.0, "Male": 40.0}


@pytest.fixture
def pair():
    return samples()


def same_tables(first, second, but=()):
    for name in first.keys() - set(but):
        pd.testing.assert_frame_equal(first[name], second[name], check_exact=True)


def by_id(tables, table, source="probability"):
    rows = tables[table].query("source == @source")
    return rows.set_index(rows["id"].astype(int)).sort_index()


def test_rows_are_stacked_by_id_and_typed_by_the_study(pair):
    tables = validated(study(), *pair)
    respondents = tables["respondents"]
    assert respondents["id"].tolist() == sorted(map(str, range(1, 91))) + sorted(map(str, range(1, 121)))
    assert respondents["base_weight"].isna().tolist() == [False] * 90 + [True] * 120
    assert respondents[["stratum", "psu", "vendor"]].isna().all(axis=None)
    covariates = by_id(tables, "covariates")
    assert covariates["educ"].cat.categories.tolist() == EDUCATION
    assert covariates["sex"].tolist() == pair[0]["sex"].tolist()
    assert covariates["age"].dtype == np.float64
    assert list(tables["margins"]) == list(tables["groups"]) == ["source", "id"]
    assert tables["targets"].empty


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["str", "object", "category"]))
def test_row_order_and_dtypes_change_nothing_and_inputs_stay_untouched(seed, dtype):
    keys = study(prepare={"smoker": {"impute": True}}, covariates={"smoker": "nominal"})
    shuffled = [frame.sample(frac=1, random_state=seed).astype(dtype) for frame in samples()]
    before = [frame.copy() for frame in shuffled]
    same_tables(validated(keys, *samples()), validated(keys, *shuffled))
    assert all(frame.equals(copy) for frame, copy in zip(shuffled, before, strict=True))


def test_by_changes_only_the_groups(pair):
    pair[1]["panel"] = np.arange(120) % 2
    keys = study(covariates={"children": "numeric"}, rake={"targets": {"sex": SEX}})
    grouped = validated(keys | {"estimates": {"by": ["children", "panel"]}}, *pair)
    same_tables(validated(keys, *pair), grouped, but=["groups", "group_levels", "preparation"])
    assert grouped["group_levels"]["level"].tolist() == ["0", "1", "2", "0", "1"]
    assert grouped["group_levels"]["in_probability"].tolist() == [True] * 3 + [False] * 2


def test_an_absent_or_empty_outcome_was_not_asked(pair):
    tables = validated(study(), pair[0].drop(columns="smoker"), pair[1].assign(income=None))
    asked = tables["outcome_levels"].drop_duplicates("variable")
    assert asked[["in_probability", "in_nonprobability"]].to_numpy().tolist() == [
        [False, True],
        [True, False],
    ]


def test_numbers_and_truth_values_have_one_spelling(pair):
    pair[0]["id"], pair[1]["children"] = pair[0]["id"].astype(float), pair[1]["children"].map("{:.1f}".format)
    pair[0]["smoker"], pair[1]["smoker"] = pair[0]["age"] > 40, np.where(pair[1]["age"] > 40, "TRUE", "0")
    tables = validated(study(), *pair)
    assert tables["respondents"]["id"][0] == "1"
    assert tables["covariates"]["children"].cat.categories.tolist() == ["0", "1", "2"]
    assert ((tables["outcomes"]["smoker"] == "True") == (tables["covariates"]["age"] > 40)).all()


def test_every_problem_comes_at_once_without_values_in_its_text(pair):
    probability, opt_in = pair[0].astype({"age": object}), pair[1].rename(columns={"region": "regoin"})
    probability.loc[:2, "age"], probability.loc[5, "id"], opt_in.loc[:3, "educ"] = "secret", 1, "PhD"
    found = problems(study(), probability, opt_in)
    assert {(each.code, each.file, each.column, each.count) for each in found} == {
        ("id-repeated", "probability", "id", 1),
        ("not-a-number", "probability", "age", 3),
        ("column-absent", "nonprobability", "region", None),
        ("level-unknown", "nonprobability", "educ", 4),
    }
    assert all(each.hint for each in found)
    assert "secret" not in str(InputError(*found))
    assert "secret" in InputError(*found).describe(with_examples=True)


def test_reserved_names_need_a_rename(pair):
    pair[1]["source"] = np.arange(120) % 2
    assert "rename" in problems(study(outcomes={"source": "nominal"}), *pair)[0].hint
    keys = study(outcomes={"heard": "nominal"}, nonprobability={"rename": {"source": "heard"}})
    assert changes(validated(keys, *pair), "rename") == {("nonprobability", "heard", "from source"): 120}


@pytest.mark.parametrize(("value", "word"), [(np.nan, "empty"), (0, "zero"), (-1, "negative")])
def test_bad_base_weights_are_an_error_or_dropped_on_request(pair, value, word):
    pair[0].loc[:1, "weight"] = value
    [problem] = problems(study(), *pair)
    assert (problem.column, problem.count, word in problem.message) == ("weight", 2, True)
    tables = validated(study(probability={"bad_weights": "drop"}), *pair)
    assert by_id(tables, "respondents").index.tolist() == list(range(3, 91))
    assert by_id(tables, "covariates")["age"].tolist() == pair[0]["age"][2:].tolist()
    assert changes(tables, "drop") == {("probability", "weight", f"{word} base weight"): 2}


def test_design_columns_and_supplied_replicates(pair):
    probability = pair[0].assign(
        h=np.arange(90) % 11,
        **{
            f"rep{k}": 1.5 * (np.arange(90) % 3 != place) * pair[0]["weight"]
            for place, k in enumerate((10, 2, 1))
        },
    )
    keys = study(probability={"strata": "h", "replicate_weights": "rep*"})
    tables = validated(keys, probability, pair[1])
    assert tables["respondents"]["stratum"].cat.categories.tolist() == list(map(str, range(11)))
    assert list(tables["supplied_replicates"])[2:] == ["rep1", "rep2", "rep10"]
    assert by_id(tables, "supplied_replicates")["rep2"].tolist() == probability["rep2"].tolist()
    probability.loc[0, ["h", "rep1"]] = np.nan
    probability["h"] = probability["h"].astype(object).fillna("NA")
    assert [each.column for each in problems(keys, probability, pair[1])] == ["h", "rep1"]


class TestTargets:
    def test_a_level_that_nobody_has_stops_before_fitting(self, pair):
        prepare = {"band": {"column": "age", "bands": {"18-74": 18, "75+": 75}}}
        keys = study(prepare=prepare, rake={"targets": {"band": {"18-74": 0.9, "75+": 0.1}}})
        [problem] = problems(keys, pair[0].query("age < 75"), pair[1])
        assert "'75+'" in problem.message
        assert "merge" in problem.hint

    def test_totals_that_disagree_are_named(self, pair):
        targets = {"sex": {"Female": 510, "Male": 490}, "children": {"0": 500, "1": 300, "2": 210}}
        [problem] = problems(study(rake={"targets": targets}), *pair)
        assert "children 1,010; sex 1,000" in problem.message

    def test_rounding_is_taken_up_and_recorded(self, pair):
        targets = {"sex": {"Female": 5101, "Male": 4899}, "children": {"0": 3334, "1": 3334, "2": 3333}}
        tables = validated(study(rake={"targets": targets}), *pair)
        assert tables["targets"].groupby("margin")["total"].sum().tolist() == pytest.approx([1e4, 1e4])
        assert [key[1] for key in changes(tables, "rescale")] == ["children"]

    @pytest.mark.parametrize("population", [None, 5000])
    def test_shares_become_totals(self, pair, population):
        rake = {"targets": {"sex": {"Male": 0.4, "Female": 0.6}}, "population": population}
        totals = validated(study(rake=rake), *pair)["targets"]["total"]
        assert totals.tolist() == pytest.approx(
            np.array([0.6, 0.4]) * (population or pair[0]["weight"].sum())
        )

    def test_shares_that_lack_a_level_are_refused(self, pair):
        [problem] = problems(study(rake={"targets": {"sex": {"Male": 0.4, "Female": 0.5}}}), *pair)
        assert "0.9" in problem.message

    @pytest.mark.filterwarnings("ignore::svyblend.errors.ThresholdWarning")
    def test_missing_values_follow_the_policy_and_a_stray_code_is_counted(self, pair):
        pair[0].loc[:4, "sex"] = pair[1].loc[:9, "sex"] = None
        [problem] = problems(study(rake={"targets": {"sex": SEX}}), *pair)
        assert (problem.code, problem.file, problem.count) == ("margin-missing", "probability", 5)
        keys = study(rake={"targets": {"sex": SEX}, "missing": "keep-share"})
        assert validated(keys, *pair)["margins"]["sex"].isna().sum() == 15
        weights = svyblend.weight(*pair, keys).weights.query("source == 'probability'")
        ratios = (
            (weights["raked_weight"] / weights["base_weight"]).groupby(weights["id"].astype(int) <= 5).mean()
        )
        assert ratios[True] == pytest.approx(weights["raked_weight"].sum() / weights["base_weight"].sum())
        pair[0].loc[5:7, "sex"] = "99"
        [problem] = problems(keys, *pair)
        assert (problem.code, problem.count, problem.examples) == ("target-absent", 3, ("99",))

    def test_crossed_margins_may_hold_colons_and_lack_opt_in_rows(self, pair):
        pair[0]["slot"] = np.where(np.arange(90) % 2, "9:00", "17:00")
        cells = {f"{sex}:{slot}": 250 for sex in SEX for slot in ("9:00", "17:00")}
        tables = validated(study(rake={"targets": {"Sex:slot": cells}}), *pair)
        assert (
            by_id(tables, "margins")["sex:slot"].tolist() == (pair[0]["sex"] + ":" + pair[0]["slot"]).tolist()
        )
        assert tables["margins"]["sex:slot"][90:].isna().all()

    def test_small_levels_are_pooled_only_on_request(self, pair):
        pair[0]["educ"] = ["Low"] * 2 + ["Middle"] * 48 + ["High"] * 40
        rake = {"targets": {"educ": {"Low": 10, "Middle": 500, "High": 490}}}
        assert len(validated(study(rake=rake), *pair)["targets"]) == 3
        tables = validated(study(rake=rake | {"pool_below": 5}), *pair)
        assert tables["targets"][["level", "total"]].to_numpy().tolist() == [
            ["Low + Middle", 510],
            ["High", 490],
        ]
        assert changes(tables, "pool") == {("probability", "educ", "Low + Middle"): 50}


class TestLevels:
    def test_leading_zeros_are_one_level_unless_one_file_has_both(self, pair):
        pair[0]["children"] = pair[0]["children"].map("{:02}".format)
        assert validated(study(), *pair)["covariates"]["children"].nunique() == 3
        pair[0].loc[0, "children"] = "2"
        assert problems(study(), *pair)[0].examples == ("02", "2")

    @pytest.mark.parametrize(
        "spellings",
        [{"Male": "M", "Female": "F"}, {"Male": "Man"}, {"Male": "1", "Female": "2"}, {"Male": "Male."}],
    )
    def test_one_answer_never_becomes_two_levels(self, pair, spellings):
        clean = validated(study(), *pair)
        pair[1]["sex"] = pair[1]["sex"].replace(spellings)
        assert [each.code for each in problems(study(), *pair)] == ["levels-differ"]
        keys = study(prepare={"sex": {"nonprobability": {"recode": spellings}}})
        same_tables(clean, validated(keys, *pair), but=["preparation", "input_summary"])

    def test_a_level_of_one_sample_is_fine_and_near_twins_can_be_vouched_for(self, pair):
        pair[0].loc[:1, "region"], pair[1].loc[:40, "region"] = "Alps", "Coast"
        assert validated(study(), *pair)["covariates"]["region"].nunique() == 5
        pair[1].loc[0, "region"] = "Zurich"
        assert problems(study(), *pair)[0].count == 1
        keys = study(prepare={"region": {"recode": {"Zurich": "Zurich", "Zürich": "Zürich"}}})
        assert validated(keys, *pair)["covariates"]["region"].nunique() == 6

    def test_too_many_levels_are_refused(self, pair):
        size = limits.MAX_LEVELS + 1
        opt_in = pair[1].sample(size, replace=True, random_state=0).assign(id=range(size), region=range(size))
        assert [each.code for each in problems(study(), pair[0], opt_in)] == ["too-large"]


class TestPreparation:
    def test_merged_levels_add_their_targets(self, pair):
        targets = {"children": {"0": 500, "1": 300, "2": 200}}
        tables = validated(
            study(prepare={"children": {"recode": {"1+": [1, 2]}}}, rake={"targets": targets}), *pair
        )
        assert tables["targets"][["level", "total"]].to_numpy().tolist() == [["0", 500], ["1+", 500]]
        assert (
            changes(tables, "recode")["probability", "children", "2 to 1+"]
            == (pair[0]["children"] == 2).sum()
        )

    def test_bands_respect_missing_codes_and_accept_a_banded_file(self, pair):
        pair[0].loc[:2, "age"] = 999
        expected = [pd.cut(frame["age"], [17, 39, 200], labels=["Young", "Old"]) for frame in pair]
        pair[1]["band"] = expected[1]
        prepare = {
            "age": {"missing": {"min": 900}},
            "band": {"probability": {"column": "age"}, "bands": {"Old": 40, "Young": 18}},
        }
        tables = validated(study(prepare=prepare, estimates={"by": "band"}), *pair)
        for source, bands in zip(("probability", "nonprobability"), expected, strict=True):
            assert by_id(tables, "groups", source)["band"].cat.codes.tolist() == bands.cat.codes.tolist()
        assert changes(tables, "missing")["probability", "age", "declared codes"] == 3

    def test_imputation_is_seeded_within_classes_and_spares_outcomes(self, pair):
        for frame in pair:
            frame["smoker"] = frame["sex"].map({"Male": "Yes", "Female": "No"}).mask(frame["id"] % 3 == 0)

        def imputed(seed, **rule):
            prepare = {"smoker": {"impute": True, **rule}}
            return validated(
                study(study={"seed": seed}, covariates={"smoker": "nominal"}, prepare=prepare), *pair
            )

        tables = imputed(1, impute_within="sex")
        assert ((tables["covariates"]["smoker"] == "Yes") == (tables["covariates"]["sex"] == "Male")).all()
        assert tables["outcomes"]["smoker"].isna().sum() == sum(changes(tables, "impute").values()) == 70
        assert not imputed(1)["covariates"].equals(imputed(2)["covariates"])

    @pytest.mark.parametrize(
        "prepare",
        [
            {"sexx": {"missing": 9}},
            {"income": {"impute": True}},
            {"sex": {"recode": {"A": "Male", "B": "Male"}}},
        ],
    )
    def test_a_rule_that_cannot_apply_is_an_error(self, pair, prepare):
        assert [each.code for each in problems(study(prepare=prepare), *pair)] == ["study-invalid"]
