"""The one list of stages that the flow, the Python call, each replicate and each trial run."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TypeVar, cast

from svyblend.core.adjustments import BASE, Adjustment
from svyblend.core.settings import Settings
from svyblend.core.stage import ChunkedStage, Outputs, Stage, Tables, WeightingStage
from svyblend.core.tables.rules import require_invariants
from svyblend.parallel.workers import Workers
from svyblend.stages.diagnose import Diagnose
from svyblend.stages.estimate.stage import Estimate
from svyblend.stages.outcome_models import OutcomeModels
from svyblend.stages.rake import Rake
from svyblend.stages.replicates import Replicates
from svyblend.stages.select import Select
from svyblend.stages.validate.stage import Validate
from svyblend.study.data import (
    NonprobabilityColumns,
    ProbabilityColumns,
    TargetSettings,
    ValidateSettings,
)
from svyblend.study.methods import KINDS
from svyblend.study.schema import Study
from svyblend.study.stages import RakeSettings

Part = TypeVar("Part", bound=Settings)


def build_recipe(study: Study) -> list[Stage]:
    """The stages between ingest and publish. The first takes the `raw_` tables."""
    seed = study.study.seed
    # Limits under [rake] hold for the delivered weights too, unless [composite] has its own.
    limits = {key: getattr(study.composite, key) or getattr(study.rake, key) for key in ("cap", "floor")}
    pseudo_weights = _of_kind(study.pseudo_weights.kind)(study.pseudo_weights, seed)
    composite = _of_kind(study.composite.kind)(study.composite.model_copy(update=limits), seed)
    stages: list[Stage] = [
        Validate(_validate_settings(study), seed),
        Rake(_part(study.rake, RakeSettings), seed),
        Select(study.select, seed),
    ]
    if "predictions" in pseudo_weights.inputs + composite.inputs:
        stages.append(OutcomeModels(Settings(), seed))
    stages += [pseudo_weights, composite]
    repeated = [stage for stage in stages if isinstance(stage, WeightingStage)]
    ledger: tuple[Adjustment, ...] = (BASE,)
    for stage in repeated:
        ledger = stage.follow(ledger)
    if study.variance.replicates:
        stages.append(Replicates(study.variance, repeated, seed))
    return [*stages, Diagnose(Settings(), seed), Estimate(study.estimates, seed)]


def _of_kind(kind: str) -> type[WeightingStage]:
    return resolve_name(f"svyblend.stages.{KINDS[kind].stage}")


def run_stages(stages: Iterable[Stage], given: Tables, workers: Workers) -> Outputs:
    """The given tables and all that the stages add, in memory. Each must keep to its definition."""
    tables = dict(given)
    for stage in stages:
        tables |= (plan := stage.run(tables))
        require_invariants(plan, tables)
        if isinstance(stage, ChunkedStage):
            for _, outputs in sorted(stage.run_chunks(tables, stage.chunks(plan), workers)):
                tables |= outputs
                require_invariants(outputs, tables)
    return tables


def _validate_settings(study: Study) -> ValidateSettings:
    targets = _part(study.rake, TargetSettings)
    return ValidateSettings(
        probability=_part(study.probability, ProbabilityColumns),
        nonprobability=_part(study.nonprobability, NonprobabilityColumns),
        covariates=study.covariates,
        outcomes=study.outcomes,
        prepare=study.prepare,
        groups=study.estimates.by,
        targets=targets
        if isinstance(targets.targets, dict)
        else targets.model_copy(update={"targets": None}),
    )


def _part(section: Settings, part: type[Part]) -> Part:
    """The keys of a section that one stage may see."""
    return cast(Part, part.model_construct(**{key: getattr(section, key) for key in part.model_fields}))
