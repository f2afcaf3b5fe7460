"""Values that would give a wrong number with every check passed, and ordinary ones that must go through."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from files.survey_files import changes, people, problems, samples, study, validated

import svyblend
from svyblend.errors import InputError
from svyblend.study.schema import load_study, read_toml
from svyblend.study.thresholds import judge

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.errors.ThresholdWarning")


def alarms(tables):
    verdicts = judge("data_quality", tables["data_quality"], load_study(study()).checks)
    return {(row["check"], row["status"]) for row in verdicts if row["status"] != "passed"}


def large_pair(seed=0):
    weights = np.random.default_rng(seed).lognormal(5, 0.5, 1000)
    return people(1000, seed + 1).assign(weight=weights), people(3000, seed + 2)


class TestTickBoxes:
    @pytest.mark.parametrize(
        ("mark", "blank", "kind", "no"),
        [("Ticked", None, "nominal", "No"), ("x", " ", "nominal", "No"), (1, np.nan, "numeric", "0")],
    )
    def test_blanks_are_recoded_or_else_refused(self, mark, blank, kind, no):
        pair = [
            each.assign(pet=[blank if k % 4 else mark for k in range(len(each))]) for each in large_pair()
        ]
        keys = study(outcomes={"pet": kind})
        assert {(each.code, each.column) for each in problems(keys, *pair)} == {("blank-unclear", "pet")}
        recoded = validated(keys | {"prepare": {"pet": {"recode": {no: [""]}}}}, *pair)
        assert (recoded["outcomes"]["pet"] == mark).mean() == 0.25
        assert recoded["outcomes"]["pet"].notna().all()
        assert changes(recoded, "recode")["probability", "pet", f"blanks to {no}"] == 750
        assert (
            validated(keys | {"prepare": {"pet": {"missing": [""]}}}, *pair)["outcomes"]["pet"].count()
            == 1000
        )

    def test_an_undeclared_one_stops_no_run_but_gives_no_estimate(self):
        pair = [each.assign(pet=np.where(each["id"] % 4, None, "Ticked")) for each in samples()]
        result = svyblend.weight(*pair, study(study={"method": "auto"}))
        with pytest.raises(InputError, match="tick box"):
            result.estimate("pet")

    def test_one_file_may_have_a_tick_box_for_the_others_yes_and_no(self):
        probability, opt_in = samples()
        opt_in["smoker"] = opt_in["smoker"].where(opt_in["smoker"] == "Yes")
        assert [(each.code, each.file) for each in problems(study(), probability, opt_in)] == [
            ("blank-unclear", "nonprobability")
        ]

    @pytest.mark.parametrize(("usual", "rare"), [("No", "Yes"), ("Citizen", "Other")])
    def test_a_rare_answer_that_one_sample_lacks_is_no_tick_box(self, usual, rare):
        pair = [each.assign(odd=np.where(each["id"] % 10, usual, None)) for each in samples()]
        pair[1].loc[0, "odd"] = rare
        assert validated(study(outcomes={"odd": "nominal"}), *pair)["outcomes"]["odd"].count() == 189


class TestScales:
    AGREE = ["Strongly agree", "Agree", "Neither", "Disagree", "Strongly disagree"]

    @pytest.mark.parametrize("kind", ["nominal", "ordinal"])
    @pytest.mark.parametrize("labelled", ["probability", "nonprobability"])
    def test_labelled_levels_keep_the_order_of_their_codes(self, labelled, kind, tmp_path):
        frames = dict(zip(("probability", "nonprobability"), samples(), strict=True))
        coded = (frame := frames.pop(labelled)).assign(view=frame["id"] % 5 + 1)
        labels = {"view": dict(enumerate(self.AGREE, 1))}
        pyreadstat.write_sav(coded, path := tmp_path / "a.sav", variable_value_labels=labels)
        worded = {name: each.assign(view=np.resize(self.AGREE, len(each))) for name, each in frames.items()}
        keys = study(outcomes={"view": kind}, estimates={"by": ["view"]}, **{labelled: {"file": path}})
        tables = validated(keys, **worded)
        for name in ("outcomes", "groups"):
            assert tables[name]["view"].cat.categories.tolist() == self.AGREE
        merged = keys | {"prepare": {"view": {"recode": {"Pro": self.AGREE[:2], "Contra": self.AGREE[3:]}}}}
        assert validated(merged, **worded)["outcomes"]["view"].cat.categories.tolist() == [
            "Pro",
            "Neither",
            "Contra",
        ]

    def test_a_numbered_scale_may_have_words_at_its_ends(self):
        points = ["0 - Not at all", *map(str, range(1, 10)), "10 Completely"]
        pair = [each.assign(view=np.resize(points, len(each))) for each in samples()]
        assert (
            validated(study(outcomes={"view": "ordinal"}), *pair)["outcomes"]["view"].cat.categories.tolist()
            == points
        )

    def test_a_categorical_gives_its_order_and_plain_words_give_none(self):
        pair = [each.assign(view=np.resize(self.AGREE, len(each))) for each in samples()]
        keys = study(outcomes={"view": "ordinal"})
        assert [each.code for each in problems(keys, *pair)] == ["order-unknown"]
        pair[1]["view"] = pd.Categorical(pair[1]["view"], self.AGREE)
        assert validated(keys, *pair)["outcomes"]["view"].cat.categories.tolist() == self.AGREE


class TestNestedMargins:
    COARSE = {"Low": [1, 2], "Middle": [3], "High": [4, 5]}
    TARGETS = {
        "years": dict.fromkeys("12345", 0.2),
        "tier": {"Low": 0.4, "Middle": 0.2, "High": 0.4},
    }

    def pair(self):
        tiers = {code: name for name, codes in self.COARSE.items() for code in codes}
        frames = [each.assign(years=each["id"] % 5 + 1.0) for each in samples()]
        return [each.assign(tier=each["years"].map(tiers)) for each in frames]

    @pytest.mark.parametrize("making", ["recode", "bands", "in the file", "known"])
    def test_they_are_imputed_once(self, making):
        pair = self.pair()
        for frame in pair:
            frame.loc[:11, ["years"] if making == "known" else ["years", "tier"]] = None
        rule = {
            "recode": {"column": "years", "recode": self.COARSE},
            "bands": {"column": "years", "bands": {"Low": 1, "Middle": 3, "High": 4}},
        }.get(making, {})
        prepare = {
            "years": {"impute": True, "impute_within": "sex"},
            "tier": rule | {"impute": making != "known"},
        }
        keys = study(prepare=prepare, rake={"targets": self.TARGETS}, covariates={"years": "nominal"})
        tables = validated(keys, *pair)
        assert len(tables["margins"][["years", "tier"]].drop_duplicates()) == 5
        assert tables["margins"]["years"].tolist() == tables["covariates"]["years"].tolist()

    def test_raking_that_takes_a_weight_to_nothing_is_an_error(self):
        pair = self.pair()
        pair[0].loc[[0, 5, 10], "tier"] = "High"
        with pytest.raises(InputError, match="'tier' and 'years'") as caught:
            svyblend.weight(
                *pair, study(rake={"targets": self.TARGETS | {"sex": {"Male": 0.5, "Female": 0.5}}})
            )
        assert (caught.value.problems[0].code, caught.value.problems[0].count) == ("weights-vanish", 3)
        with pytest.raises(InputError, match=r"In the blend.*'tier' and 'years'"):
            keys = study(study={"method": "auto"}, rake={"targets": self.TARGETS})
            svyblend.weight(self.pair()[0], pair[1].assign(tier=["High", *pair[1]["tier"][1:]]), keys)
        with pytest.raises(InputError, match="targets of 'sex' can"):
            svyblend.weight(*pair, study(rake={"targets": {"sex": {"Male": 0.001, "Female": 2e5}}}))


class TestCopies:
    @pytest.mark.parametrize(
        ("more", "variables"), [(0, {}), (200, {}), (0, {"covariates": {"sex": "nominal"}, "outcomes": {}})]
    )
    def test_one_file_as_both_samples_is_refused(self, more, variables):
        probability = samples()[0] if more else large_pair()[0]
        opt_in = pd.concat([probability, people(more, 9)]).sample(frac=1, random_state=0)
        opt_in = opt_in.assign(id=range(len(opt_in)), mode="web")
        found = problems(study() | variables, probability.assign(mode="phone"), opt_in)
        assert [each.code for each in found] == ["samples-same"]

    @pytest.mark.parametrize(
        ("rows", "expected"),
        [
            ([7] * 300, {("copies", "warning"), ("most_copied", "failed")}),
            ([7] * 30, {("most_copied", "warning")}),
            (list(range(3000)), {("copies", "warning")}),
        ],
    )
    def test_copies_under_new_ids_are_named(self, rows, expected):
        probability, opt_in = large_pair()
        opt_in = pd.concat([opt_in, opt_in.iloc[rows].assign(id=np.arange(len(rows)) + 800_000)])
        tables = validated(study(), probability, opt_in.assign(seconds=np.arange(len(opt_in)) % 900))
        assert alarms(tables) == expected
        named = tables["copies"]
        assert (named[["id", "original_id"]].map(len) == 6).any(axis=1).all()
        assert len(named) >= 0.8 * len(rows)

    def test_part_of_one_sample_within_the_other_is_named(self):
        probability, opt_in = large_pair()
        opt_in = pd.concat([opt_in, probability[:500].assign(id=np.arange(500) + 9000)])
        tables = validated(study(), probability, opt_in)
        assert alarms(tables) == {("copies", "warning")}
        assert 450 < (tables["copies"]["original_source"] == "probability").sum() < 510

    @pytest.mark.parametrize("seed", range(6))
    def test_few_or_redundant_questions_make_no_copies(self, seed):
        generator, frames = np.random.default_rng(seed), []
        for frame in large_pair(seed):
            state, ill = generator.zipf(1.5, len(frame)) % 40, generator.random(len(frame)) < 0.3
            items = {f"q{k}": ill & (generator.random(len(frame)) < 0.4) for k in range(5 * seed)}
            kept = frame.drop(columns=["income", "age", "children", "educ"])
            frames.append(kept.assign(state=state, division=state // 4, zone=state // 12, **items))
        keys = study() | {
            "covariates": {"sex": "nominal", "state": "nominal"},
            "outcomes": {"smoker": "nominal"},
        }
        assert alarms(validated(keys, *frames)) == set()


class TestBaseWeights:
    @pytest.mark.parametrize(
        ("rows", "factor", "expected"),
        [
            ([4], 100, ("large_base_weight", "failed")),
            ([4, 5, 6], 1000, ("large_base_weight", "failed")),
            ([4], 0.001, ("small_base_weight", "warning")),
        ],
    )
    def test_a_few_absurd_weights_are_named(self, rows, factor, expected):
        probability, opt_in = large_pair()
        probability.loc[rows, "weight"] = 150 * factor
        tables = validated(study(), probability, opt_in)
        assert alarms(tables) == {expected}
        assert tables["outlying_weights"]["id"].astype(int).tolist() == [row + 1 for row in rows]
        probability["h"] = probability.index.isin(rows)
        assert alarms(validated(study(probability={"strata": "h"}), probability, opt_in)) == set()

    @pytest.mark.parametrize("factor", [1e200, 1e-200])
    def test_weights_beyond_any_population_are_refused(self, factor):
        probability, opt_in = samples()
        probability["weight"] *= factor
        assert problems(study(), probability, opt_in)[0].code == "bad-weight"


@pytest.mark.parametrize("text", ["a = " + "[" * 5000 + "]" * 5000, "a = " + "{b=" * 5000 + "1" + "}" * 5000])
def test_a_study_nested_too_deeply_says_so(text, tmp_path):
    (path := tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match="nested too deeply"):
        read_toml(path)
