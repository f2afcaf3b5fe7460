"""Planning the next waves from a run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svyblend.analysis.planning import MIN_CASES, Goal, Group, Planner
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables
from svyblend.errors import InputError, Problem, raise_problems, suggest
from svyblend.history import tracked
from svyblend.readers.cells import match_key, name_key, number_in
from svyblend.recipe import validate_settings
from svyblend.stages.questionnaire import Questionnaire
from svyblend.study.schema import Study

MAX_WAVES, MAX_GROUPS = 120, 40


class Request(NamedTuple):
    probability_cost: float
    opt_in_costs: Sequence[str]
    """Each a number, for every vendor, or `VENDOR=number`."""
    budget: float | None = None
    margin: float | None = None
    """In percentage points."""
    waves: int = 1
    months_apart: float = 1.0
    groups: Sequence[str] = ()
    """Each a column, for all its levels, or `COLUMN=level`."""


def plan_cases(study: Study, tables: Tables, request: Request) -> tuple[Goal, Outputs]:
    if not Samples.of(tables).blended:
        message = "The run has one sample, so it shows nothing of what the other would buy."
        raise InputError(_problem(message, "Name a run with both samples."))
    problems = list(_bad_numbers(request))
    costs, groups = _costs(tables, request, problems), _groups(study, tables, request, problems)
    raise_problems(problems)
    margin = request.margin and request.margin / 100
    goal = Goal(
        request.probability_cost,
        costs,
        request.waves,
        request.budget,
        margin,
        request.months_apart,
        study.estimates.confidence,
    )
    found = planner_for(study, tables, [by for by, _ in groups if by]).plan(goal, groups)
    planned = set(found["advice"][["by", "group"]].itertuples(index=False, name=None))
    raise_problems(
        _problem(f"Too few answered in {by} = {level} to measure anything.", "Name a larger group.")
        for by, level in groups
        if (by, level) not in planned
    )
    return goal, found


def planner_for(study: Study, tables: Tables, groupings: Sequence[str] = ()) -> Planner:
    """The gaps are measured anew, unless the run has them for these groupings."""
    freedom = (
        tables["replicate_scales"]["degrees_of_freedom"].iloc[0] if "replicate_scales" in tables else np.inf
    )
    if "gaps" not in tables or not set(groupings) <= set(tables["gaps"]["by"]):
        # Gaps are measured within covariates' levels.
        covariates = {name: study.outcomes.get(name, "nominal") for name in groupings} | study.covariates
        grouped = study.model_copy(update={"covariates": covariates})
        tables = tracked(grouped, tables, list(dict.fromkeys(groupings)))
    return Planner(tables, study.tracker is not None, min(freedom, 1e6))


def _problem(message: str, hint: str = "") -> Problem:
    return Problem("plan-invalid", message, hint)


def _bad_numbers(request: Request) -> Iterator[Problem]:
    if (request.budget is None) == (request.margin is None):
        yield _problem(
            "A plan needs a budget or a margin, and not both.", "Use --budget 30000 or --margin 3."
        )
    for name in ("probability_cost", "budget", "months_apart"):
        if (value := getattr(request, name)) is not None and not 0 < value < np.inf:
            yield _problem(f"--{name.replace('_', '-')} must be above 0.")
    if request.margin is not None and not 0.2 <= request.margin <= 25:
        yield _problem("--margin is in percentage points, from 0.2 to 25.", "Write ±3 points as 3.")
    if request.budget and 0 < request.budget < MIN_CASES * request.probability_cost:
        yield _problem(
            f"The budget buys under {MIN_CASES} probability cases.", "It is the budget for one wave."
        )
    if not 1 <= request.waves <= MAX_WAVES:
        yield _problem(f"--waves must be from 1 to {MAX_WAVES}.")


def _costs(tables: Tables, request: Request, problems: list[Problem]) -> dict[str | None, float]:
    vendors = list(Samples.of(tables).opt_in.vendors())
    costs: dict[str | None, float] = {}
    for given in sorted(request.opt_in_costs, key=lambda text: "=" in text):
        name, _, number = given.rpartition("=")
        named = [vendor for vendor in vendors if not name or match_key(vendor or "") == match_key(name)]
        if not named:
            problems.append(
                _problem(f"The run has no vendor {name!r}.", suggest(name, filter(None, vendors)))
            )
        if (cost := number_in(number)) is None or not 0 < cost < np.inf:
            problems.append(_problem(f"--opt-in-cost {given} gives no cost above 0.", "Write 5, or Alder=5."))
        costs |= dict.fromkeys(named, cost or 0.0)
    return costs


def _groups(study: Study, tables: Tables, request: Request, problems: list[Problem]) -> list[Group]:
    questionnaire, groups = Questionnaire(tables, validate_settings(study)), list[Group]()
    for given in request.groups:
        whole = name_key(given) in questionnaire.names
        by, _, level = (given, "", "") if whole else map(str.strip, given.partition("="))
        try:
            by, levels = (question := questionnaire.question(by)).name, question.levels
        except InputError as error:
            problems += error.problems
            continue
        if not levels:
            problems.append(_problem(f"{by!r} is a number.", "Make bands of it under [prepare]."))
        elif found := [(by, each) for each in levels if not level or match_key(each) == match_key(level)]:
            groups += found
        else:
            problems.append(
                _problem(f"{by!r} has no level {level!r}.", "Name the column alone for all its levels.")
            )
    if len(groups := list(dict.fromkeys(groups))) > MAX_GROUPS:
        problems.append(_problem(f"A plan can have {MAX_GROUPS} groups at most.", "Name single levels."))
    return groups
