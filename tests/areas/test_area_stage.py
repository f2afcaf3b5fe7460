"""The area model in a run: what is published, reused, released and simulated."""

import html

import pandas as pd
import pytest
import tomlkit
from commands import computed, edit
from states import cells, people, samples, study, weigh

import svyblend
from svyblend.core.tables.rules import require_invariants
from svyblend.disclosure.public import PublicTables
from svyblend.errors import CheckError
from svyblend.simulation import Simulation, load_design

pytestmark = pytest.mark.filterwarnings("ignore::svyblend.ThresholdWarning")
AREAS = {"by": "state", "outcomes": ["votes", "score"]}


@pytest.fixture(scope="module")
def thinned():
    """Nobody in S00, and two people in S01."""
    probability, opt_in = (rows.query("state > 'S01'") for rows in samples(sizes=(400, 900)))
    return probability, pd.concat([opt_in, opt_in[:2].assign(state="S01", id=[-1, -2])])


@pytest.fixture(scope="module")
def result(thinned):
    return weigh(*thinned, areas=AREAS)


def test_an_area_of_few_respondents_is_withheld_with_a_complement(result):
    public = (
        PublicTables(result.study, result.tables)["area_estimates"].query("level == 'yes'").set_index("group")
    )
    withheld = public[public["estimate"].isna()]
    assert len(public) == 40 and len(withheld) == 2 and "S01" in withheld.index
    assert withheld.select_dtypes("number").isna().all(axis=None)
    assert public.loc["S00", "n"] == 0 and public.loc["S00", "lower"] > 0


def test_a_rare_area_that_only_respondents_name_is_not_published(thinned, tmp_path):
    result = weigh(thinned[0], thinned[1].replace("S01", "my own farm"), None, areas=AREAS)
    assert "my own farm" in set(result.tables["area_estimates"]["group"])
    assert "my own farm" not in set(PublicTables(result.study, result.tables)["area_estimates"]["group"])
    assert "my own farm" not in result.report(tmp_path / "report.html").read_text()


def test_the_report_ranks_the_areas_and_says_that_they_come_from_a_model(result, tmp_path):
    page = html.unescape(result.report(tmp_path / "report.html").read_text())
    section = page[page.index("from a model and not from the weights") : page.index("score: mean")]
    public = (
        PublicTables(result.study, result.tables)["area_estimates"].query("level == 'yes'").dropna(subset="n")
    )
    places = [section.index(f">{name}<") for name in public.sort_values("estimate", ascending=False)["group"]]
    assert places == sorted(places) and "Areas withheld: 2" in section and "Direct" in section
    assert "Does the model help?" in page


def test_the_contract_holds_the_areas_to_the_released_estimates(result):
    table = result.tables["area_estimates"]
    shifted = table.assign(
        **{name: table[name] + table["level"].isna() for name in ("estimate", "lower", "upper")}
    )
    with pytest.raises(CheckError, match="add up"):
        require_invariants({"area_estimates": shifted}, {**result.tables, "area_estimates": shifted})


def test_a_run_publishes_reuses_and_releases_its_areas(thinned, command, tmp_path):
    known = people().groupby("state")["past_vote"].first().reset_index()
    keys = study(areas=AREAS | {"predictors": "known.csv"}, nonprobability={})
    for name, frame in zip(("probability", "nonprobability", "reference"), (*thinned, cells()), strict=True):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        keys[name] = keys[name] | {"file": f"{name}.csv"}
    known.to_csv(tmp_path / "known.csv", index=False)
    (tmp_path / "study.toml").write_text(tomlkit.dumps(keys))
    command("run", "study.toml").wait(0)

    edit(tmp_path / "known.csv", f"S05,{known['past_vote'][5]}", "S05,0.5")
    assert computed(command("run", "study.toml", "--json").wait(0).json) == [
        "ingest",
        "validate",
        "areas",
        "publish",
    ]
    command("release", "latest", "--name", "first", "--by", "someone").wait(0)
    command("verify", "first", "--recompute").wait(0)
    stored = svyblend.open("first", releases=tmp_path / "releases")
    published = pd.read_csv(next((tmp_path / "releases").glob("first/**/areas.csv")))
    again = stored.areas(["votes", "score"], "state")["estimate"].mask(published["estimate"].isna())
    assert published["estimate"].to_numpy() == pytest.approx(again.to_numpy(), nan_ok=True)


def test_a_simulation_scores_the_model_against_the_direct_estimates(tmp_path):
    people()[:20_000].to_parquet(tmp_path / "people.parquet")
    design = {
        "simulation": {"trials": 3},
        "population": {"file": tmp_path / "people.parquet"},
        "probability": {"size": 400},
        "settings": {"uneven": {"size": 2000, "selection": "exp(0.2 * normal_by(state) * (votes == 'yes'))"}},
        "covariates": {"age": "nominal", "college": "nominal"},
        "outcomes": {"votes": "nominal"},
        "estimates": {"by": "state"},
        "methods": {f"on-{name}": {"method": "auto", "areas": name} for name in ("both", "probability")},
    }
    summary = Simulation(load_design(design)).run().summary()["summary"].query("scope == 'groups'")
    ratios = summary.set_index("method")["mse_ratio"]
    assert not summary["failed"].any()
    assert ratios["on-both"] < ratios["on-probability"] < ratios["probability"]
