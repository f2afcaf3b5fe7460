"""The dry run: every problem that can be found quickly, and which stages a run would compute."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from svyblend.core.stage import ChunkedStage, Outputs, Stage, Tables
from svyblend.errors import InputError, Problem, SvyblendError, raise_problems
from svyblend.readers.ingest import with_file_names
from svyblend.study.schema import Study
from svyblend.tasks.steps import PUBLISH, forced_stages, lookup_for, publishing_problems, stages_of
from svyblend.warehouse.runs.fingerprint import Reason
from svyblend.warehouse.runs.history import Decision, History, Lookup
from svyblend.warehouse.runs.inputs import describe_inputs
from svyblend.warehouse.store.frames import table_hash

_NO_RUN = "~"
"""Sorts after the id of every run."""


@dataclass(frozen=True)
class Forecast:
    name: str
    action: Literal["reuse", "compute", "depends"]
    """A stage that `depends` on a recomputed one is reused if its inputs come out the same."""
    reasons: list[Reason] = field(default_factory=list)


@dataclass
class Plan:
    stages: list[Forecast] = field(default_factory=list)
    tables: Outputs = field(default_factory=dict)
    """Those of the quick stages."""


def plan_run(study: Study, runs: Path, force_from: str | None = None) -> Plan:
    """Raises InputError for bad data. Nothing is written."""
    plan = Plan()
    problems: list[Problem] = []
    with closing(History(runs, study.study.name)) as history:
        try:
            plan.stages = [*_forecasts(study, history, force_from, plan.tables), Forecast(PUBLISH, "compute")]
        except InputError as error:
            problems += error.problems
    if "respondents" in plan.tables:
        problems += preflight_problems(study, plan.tables)
    raise_problems(with_file_names(problems, study))
    return plan


def preflight_problems(study: Study, validated: Tables) -> Iterator[Problem]:
    """What would stop a run after its quick stages."""
    for stage in stages_of(study):
        try:
            stage.preflight(validated)
        except SvyblendError as error:
            yield from error.problems
    yield from publishing_problems(study, validated)


def _forecasts(study: Study, history: History, force_from: str | None, tables: Outputs) -> Iterator[Forecast]:
    files, forced = describe_inputs(study), forced_stages(study, force_from)
    hashes: dict[str, str] = {}
    unknown: dict[str, str] = {}  # The stage that would make each table that cannot be foreseen.
    for stage in stages_of(study):
        lookup = lookup_for(stage, files, hashes, since=_NO_RUN if stage.name in forced else "")
        waits_for = list(dict.fromkeys(unknown[name] for name in stage.input_names(unknown)))
        if waits_for:
            certain = [each for each in history.reasons(lookup) if each.name not in ("inputs", "unfinished")]
            upstream = Reason("upstream", f"it reads from {', '.join(waits_for)}")
            # Settings that some earlier run had may meet that run's inputs again.
            sure = certain and not history.has_seen(lookup)
            forecast = Forecast(stage.name, "compute" if sure else "depends", [*certain, upstream])
            decision = Decision()
        else:
            decision = history.decide(lookup)
            reasons = list(decision.reasons) or _chunk_reasons(stage, history, lookup, decision)
            forecast = Forecast(stage.name, "compute" if reasons else "reuse", reasons)
        yield forecast
        if stage.quick:
            tables |= (made := decision.tables or stage.run(tables))
            hashes |= {name: table_hash(frame) for name, frame in made.items()}
        elif forecast.action == "reuse" and decision.source:
            hashes |= decision.source.tables
        else:
            unknown |= dict.fromkeys(stage.outputs, stage.name)


def _chunk_reasons(stage: Stage, history: History, lookup: Lookup, decision: Decision) -> list[Reason]:
    if not isinstance(stage, ChunkedStage):
        return []
    chunks = stage.chunks(decision.tables)
    missing = len(chunks) - sum(1 for _ in history.stored_chunks(lookup, chunks))
    return [Reason.missing_chunks(missing, len(chunks))] if missing else []
