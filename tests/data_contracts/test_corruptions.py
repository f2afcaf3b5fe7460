"""Every table, spoilt in turn in several ways, stops the run before anything is published."""

import contextlib
import copy
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from commands import small_study
from corruptions import corruptions, overstate_an_estimate
from every_table import DESIGNS

from svyblend.core.tables import definition, definitions, rules
from svyblend.data_contracts.suites import Validator
from svyblend.errors import CheckError, InputError
from svyblend.parallel.workers import Workers
from svyblend.recipe import build_recipe
from svyblend.study.schema import load_study
from svyblend.tasks.job import Job
from svyblend.tasks.stage import do_stage
from svyblend.warehouse.runs.finding import find_run
from svyblend.warehouse.runs.recorder import Recorder

AS_READ = ("raw_probability", "raw_nonprobability", "raw_targets", "raw_*")
"""A user's file may hold anything, and it is `validate` that refuses it."""
NOT_MADE = ("checks", "reference_fit_*", "reference_fit_matches", "reference_fit_unmatched")
"""The checks' own results, and names that no stage uses."""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """For each definition: a table's name, those made with it, and the tables that the Python call judged it by."""
    found, rules_for = {}, rules.rules_for

    def watch(names, tables):
        for name in names:
            assert definition(name), f"The table {name} has no definition."
            if len(tables[name]):
                found.setdefault(definition(name).name, (name, list(names), dict(tables), design))
        return rules_for(names, tables)

    with mock.patch.object(rules, "rules_for", watch):
        results = {}
        for design in DESIGNS:
            results[design] = design(tmp_path_factory.mktemp(design.__name__))
    return {table: (*rest, results[design].study) for table, (*rest, design) in found.items()}


def broken_rules(name, made_with, tables):
    """A lost row may show only in another table of the stage."""
    for names in ([name], made_with):
        if broken := [rule for rule in rules.rules_for(names, tables) if rule.outside()]:
            return broken
    return []


def test_the_designs_make_every_defined_table(made):
    assert set(definitions()) - set(made) == set(NOT_MADE)


@pytest.mark.parametrize("table", [name for name in definitions() if name not in AS_READ + NOT_MADE])
def test_each_corruption_breaks_a_rule_for_both_judges(made, table):
    name, made_with, tables, _ = made[table]
    spoilt = corruptions(tables[name], definition(name))
    broken = {how: broken_rules(name, made_with, tables | {name: frame}) for how, frame in spoilt.items()}
    assert [how for how in spoilt if not broken[how]] == []
    assert sum(map(bool, broken.values())) >= 3
    judged = [rule for found in broken.values() for rule in found] + rules.rules_for([name], tables)
    assert Validator().outside(judged) == [rule.outside() for rule in judged]
    assert not any("secret" in rule.message(rule.outside()) for rule in judged)


@pytest.mark.parametrize("table", AS_READ)
def test_a_spoilt_file_is_refused(made, table):
    name, _, tables, study = made[table]
    frame = tables[name]
    for spoilt in (frame.iloc[:0], pd.concat([frame, frame.iloc[-1:]], ignore_index=True), frame.iloc[:, :1]):
        with pytest.raises(InputError):
            build_recipe(study)[0].run(tables | {name: spoilt})


@pytest.mark.parametrize(
    ("table", "column", "spoil"),
    [
        ("estimates", "estimate", lambda values: values * 1.001),
        ("estimates", "level", lambda values: values[::-1]),
        ("estimates", "upper", lambda values: values / 2),
        ("weights", "weight", lambda values: values * 1.001),
        ("weights", "raked_weight", lambda values: np.roll(values, 1)),
        ("replicate_weights_*", "replicate_2", lambda values: values * 1.001),
        ("targets", "total", lambda values: np.roll(values, 1)),
        ("totals", "n", lambda values: values + 1),
        ("gains", "gap", lambda values: -values),
    ],
)
def test_wrong_values_within_their_range_are_found(made, table, column, spoil):
    name, made_with, tables, _ = made[table]
    spoilt = tables[name].assign(**{column: spoil(tables[name][column].to_numpy())})
    assert broken_rules(name, made_with, tables | {name: spoilt})


def test_the_flow_stops_at_whichever_stage_makes_a_spoilt_table(tmp_path):
    study_file = small_study(tmp_path, replicates=4)
    recorder = Recorder(tmp_path / "runs", load_study(study_file), study_file)
    recorder.take_inputs()
    with (
        contextlib.closing(recorder),
        contextlib.closing(Job(recorder, tmp_path / "runs", Workers(1), None)) as job,
    ):
        for place, stage in enumerate(job.stages):
            sound = stage.run(job.tables)
            name = next(name for name in sound if definition(name).columns and len(sound[name]))
            job.stages[place] = stand_in = copy.copy(stage)
            stand_in.run = mock.Mock(side_effect=[sound | {name: pd.concat([sound[name]] * 2)}, sound])
            with pytest.raises(CheckError, match=f"In the table {name}"):
                do_stage(job, stand_in)
            do_stage(job, stand_in)


def test_an_estimate_of_700_percent_is_neither_published_nor_released(command, tmp_path):
    stopped = command("run", small_study(tmp_path, replicates=4), before=(overstate_an_estimate,)).wait(3)
    assert "In the table estimates" in stopped.err
    run = find_run("latest", tmp_path / "runs")
    assert run.manifest.status == "stopped"
    assert not [*run.directory.glob("*.csv"), *run.directory.glob("*.html")]
    command("release", "latest", "--name", "wave-1", "--by", "A. Tester").wait(3)
