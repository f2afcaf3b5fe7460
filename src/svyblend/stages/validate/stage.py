"""The validate stage: raw tables in, typed tables out, or every problem at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.frames import measures, table_of_rows, text
from svyblend.errors import raise_problems
from svyblend.methods.arrays import Floats, Ints
from svyblend.readers.cells import name_key
from svyblend.stages.validate.admission import Admission
from svyblend.stages.validate.areas import AreaVariables
from svyblend.stages.validate.copies import find_copies
from svyblend.stages.validate.data_quality import data_quality
from svyblend.stages.validate.design import base_weights, design_column, vendor_column
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.frames import categorical, level_frame, typed
from svyblend.stages.validate.population import read_population
from svyblend.stages.validate.questions import QuestionSearch
from svyblend.stages.validate.replicate_weights import replicate_weights
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.samples import open_sample
from svyblend.stages.validate.undeclared import try_spare_rules
from svyblend.stages.validate.variables import Column, Variables
from svyblend.study.admission import AdmissionSettings
from svyblend.study.data import NonprobabilityColumns, ProbabilityColumns


class Validate(Stage[AdmissionSettings]):
    name = "validate"
    inputs = ("raw_*",)
    quick = True

    def compute(self, tables: Tables) -> Outputs:
        settings, findings = self.settings, Findings()
        sections = {PROBABILITY: settings.probability, NONPROBABILITY: settings.nonprobability}
        samples = [open_sample(source, tables, keys, findings) for source, keys in sections.items() if keys]
        admission = Admission(samples, settings, self.seed)
        if not all(map(len, samples)):
            raise_problems(findings.problems)
        designs = [_design(sample) for sample in samples]
        replicates = (
            replicate_weights(samples[0], settings.probability, designs[0].weights)
            if settings.probability and not settings.nonresponse
            else {}
        )

        variables = Variables(samples, settings, self.seed)
        adjusted = admission.adjusted_weights()
        start = np.nan_to_num(designs[0].weights, nan=1) if adjusted is None else adjusted
        population = read_population(tables, variables, start)
        roles = {
            "covariate": [
                variables.required(name, "covariate", len(samples)) for name in settings.covariates
            ],
            "outcome": [_in_either(name, "outcome", variables) for name in settings.outcomes],
            "group": [_in_either(name, "group", variables) for name in dict.fromkeys(settings.groups)],
        }
        raise_problems(findings.distinct_problems())
        try_spare_rules(variables)
        margins = [raking.name for raking in population.rakings]
        tracked = tables["raw_history_questions"]["question"] if "raw_history_questions" in tables else ()
        questions = QuestionSearch(
            variables, roles["covariate"], roles["outcome"], margins, start, set(tracked)
        )
        roles["question"] = questions.columns
        areas = settings.areas and AreaVariables(tables, variables, settings.areas, margins)
        variables.refuse_unused_rules()
        declared = map(variables.answered, [*settings.covariates, *settings.outcomes])
        copies = find_copies(samples, [*declared, *questions.columns])
        raise_problems(findings.distinct_problems())

        sources = np.array([sample.source == NONPROBABILITY for sample in samples], np.int8)
        keys = {
            "source": categorical(np.repeat(sources, list(map(len, samples))), (PROBABILITY, NONPROBABILITY)),
            "id": text(pa.concat_arrays([sample.ids for sample in samples])),
        }
        keyed = {"respondents": _design_columns(designs)}
        outputs, parts = (
            population.tables | admission.tables() | questions.tables(),
            {sample.source: place for place, sample in enumerate(samples)},
        )
        outputs |= areas.tables(keys) if areas else {}
        outputs |= data_quality(copies, keys | keyed["respondents"])
        for role, columns in roles.items():
            keyed[f"{role}s"] = {
                column.name: typed(column, np.concatenate(column.parts)) for column in columns
            }
            outputs[f"{role}_levels"] = level_frame(columns, parts)
        keyed["margins"] = {each.name: categorical(each.codes, each.levels) for each in population.rakings}
        within = name_key(settings.targets.within or "")
        targets = [
            (raking.name, *pair, name_key(raking.name) == within)
            for raking in population.rakings
            for pair in zip(raking.levels, raking.totals, strict=True)
        ]
        outputs["targets"] = table_of_rows("targets", targets)
        if replicates:
            own = {name: key[: len(samples[0])] for name, key in keys.items()}
            outputs["supplied_replicates"] = pd.DataFrame(own | replicates, copy=False)
        outputs["preparation"] = table_of_rows("preparation", sorted(findings.changes))
        outputs["input_summary"] = measures(
            changes=len(findings.changes),
            replicate_weights=len(admission.drawn.replicates if admission.drawn else replicates),
            frame_variables=len(set(settings.nonresponse.variables)) if settings.nonresponse else 0,
            frame_numbers=int(outputs["drawn_variables"].dtypes.eq(np.float64).sum())
            if admission.drawn
            else 0,
            area_population=areas.reference.weights.sum() if areas and areas.reference else 0,
        )
        return {name: pd.DataFrame(keys | columns, copy=False) for name, columns in keyed.items()} | outputs


class _Design(NamedTuple):
    weights: Floats
    columns: dict[str, tuple[Ints, tuple[str, ...]]]


def _design(sample: RawSample) -> _Design:
    settings = sample.settings
    if isinstance(settings, ProbabilityColumns):
        weights = base_weights(sample, settings)
        stratum, psu = (
            design_column(sample, settings.strata, "stratum"),
            design_column(sample, settings.psu, "PSU"),
        )
        return _Design(weights, {"stratum": stratum, "psu": psu})
    assert isinstance(settings, NonprobabilityColumns)
    return _Design(np.full(len(sample), np.nan), {"vendor": vendor_column(sample, settings.vendor)})


def _design_columns(designs: Sequence[_Design]) -> dict[str, Any]:
    """Each is null in the sample that does not have it."""
    columns: dict[str, Any] = {"base_weight": np.concatenate([design.weights for design in designs])}
    for name in ("stratum", "psu", "vendor"):
        parts = [design.columns.get(name, (np.full(len(design.weights), -1), ())) for design in designs]
        codes, levels = zip(*parts, strict=True)
        columns[name] = categorical(np.concatenate(codes), max(levels, key=len))
    return columns


def _in_either(name: str, role: str, variables: Variables) -> Column:
    variables.require_anywhere(name, role)
    column = variables.answered(name, levelled=role == "group")
    if column.sound and not any(map(column.asked, range(len(column.parts)))) and variables.exists(name):
        message, hint = f"The {role} is empty in every sample.", "Check its missing codes, or leave it out."
        variables.findings.problem("column-empty", message, hint, "study", name)
    return column
