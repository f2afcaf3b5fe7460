"""The one list of stages that the flow, the Python call, each replicate and each trial run."""

from collections.abc import Iterable, Iterator
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

from svyblend.core.adjustments import BASE, Adjustment
from svyblend.core.settings import Settings
from svyblend.core.stage import ChunkedStage, Outputs, Stage, Tables, WeightingStage
from svyblend.core.tables.rules import require_invariants
from svyblend.parallel.workers import Workers
from svyblend.stages.areas import EstimateAreas
from svyblend.stages.deliver import Deliver
from svyblend.stages.diagnose import Diagnose
from svyblend.stages.estimate.stage import Estimate
from svyblend.stages.nonresponse import Nonresponse
from svyblend.stages.outcome_models import OutcomeModels
from svyblend.stages.rake import Rake, RakeOptIn
from svyblend.stages.reference.pseudo_weights import AgainstReference
from svyblend.stages.replicates import Replicates
from svyblend.stages.select import Select
from svyblend.stages.tracking.composite import TrackerComposite
from svyblend.stages.tracking.stage import LEARNING_REPLICATES, Track
from svyblend.stages.trim import Trim, TrimOptIn
from svyblend.stages.unscreened import Unscreened
from svyblend.stages.validate.stage import Validate
from svyblend.study.admission import AdmissionSettings
from svyblend.study.areas import AreaColumns
from svyblend.study.data import (
    NonprobabilityColumns,
    ProbabilityColumns,
    ReferenceColumns,
    TargetSettings,
)
from svyblend.study.designs import has_pseudo_weights, require_design
from svyblend.study.methods import KINDS
from svyblend.study.nonresponse import ResponseAdjustment
from svyblend.study.schema import Study
from svyblend.study.stages import RakeSettings, TrimmingSettings

Part = TypeVar("Part", bound=Settings)


def build_recipe(study: Study) -> list[Stage]:
    """The stages between ingest and publish. The first takes the `raw_` tables."""
    require_design(study)
    seed = study.study.seed
    stages = [Validate(validate_settings(study), seed), *_weighting(study, seed)]
    repeated = [stage for stage in stages if isinstance(stage, WeightingStage)]
    ledger: tuple[Adjustment, ...] = (BASE,) if study.probability else ()
    for stage in repeated:
        ledger = stage.follow(ledger)
    # A tracker's factors must follow its respondents from wave to wave, even if the seed changes.
    replicate_seed = 0 if study.tracker else seed
    if isinstance(stages[-1], TrackerComposite):
        _add_track(study, stages, replicate_seed)
    if study.variance.replicates:
        stages.append(Replicates(study.variance, repeated, replicate_seed))
    if study.screen and study.outcomes:
        again = build_recipe(_unscreened(study))
        stages.append(
            Unscreened([each for each in again if not isinstance(each, Diagnose | EstimateAreas)], seed)
        )
    stages += [Diagnose(Settings(), seed), Estimate(study.estimates, seed)]
    return stages + ([EstimateAreas.of(study, study.areas.by, study.areas.outcomes)] if study.areas else [])


def _add_track(study: Study, stages: list[Stage], seed: int) -> None:
    """It follows the first sample's own adjustments, and needs their replicates even if none are delivered."""
    assert study.tracker is not None
    place = next((place for place, stage in enumerate(stages) if isinstance(stage, Select)), len(stages) - 1)
    variance = study.variance.model_copy(
        update={"replicates": study.variance.replicates or LEARNING_REPLICATES}
    )
    adjustments = [stage for stage in stages[:place] if isinstance(stage, WeightingStage)]
    stages.insert(
        place, Track(study.tracker, study.composite.groups, Replicates(variance, adjustments, seed))
    )


def _unscreened(study: Study) -> Study:
    """The study with nobody screened out, for its overall estimates alone."""
    variance = study.variance.model_copy(update={"replicates": 0})
    return study.model_copy(update={"screen": {}, "variance": variance})


def _weighting(study: Study, seed: int) -> Iterator[Stage]:
    """Each sample's adjustments in order, and then the step that delivers the weights."""
    raking, blended = _part(study.rake, RakeSettings), len(study.samples) == 2
    if study.probability:
        yield from (
            [Nonresponse(_part(study.nonresponse, ResponseAdjustment), seed)] if study.nonresponse else []
        )
        yield Rake(raking, seed)
        yield from _trimming(study, Trim, seed)
    if has_pseudo_weights(study):
        method = _of_kind(study.pseudo_weights, seed)
        preparing: list[Stage] = [Select(study.select, seed)]
        if "predictions" in method.inputs + (_composite(study, seed).inputs if blended else ()):
            preparing.append(OutcomeModels(Settings(), seed))
        yield from [*preparing, method] if blended else [AgainstReference(preparing, method, seed)]
    if study.nonprobability:
        yield from [] if blended else [RakeOptIn(raking, seed)]
        yield from _trimming(study, TrimOptIn, seed)
    composite = blended or (study.tracker and study.nonprobability)
    yield _composite(study, seed) if composite else Deliver(Settings(), seed)


def _trimming(study: Study, stage: type[Trim], seed: int) -> Iterator[Stage]:
    if limit := study.trim.design_effect:
        yield stage(TrimmingSettings(design_effect=limit, floor=study.rake.floor), seed)


def _composite(study: Study, seed: int) -> WeightingStage:
    """Limits under [rake] hold for the delivered weights too, unless [composite] has its own."""
    limits = {key: getattr(study.composite, key) or getattr(study.rake, key) for key in ("cap", "floor")}
    settings = study.composite.model_copy(update=limits)
    return TrackerComposite(settings, seed) if study.tracker else _of_kind(settings, seed)


def _of_kind(settings: Any, seed: int) -> WeightingStage:
    return resolve_name(f"svyblend.stages.{KINDS[settings.kind].stage}")(settings, seed)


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


def validate_settings(study: Study) -> AdmissionSettings:
    targets = _part(study.rake, TargetSettings)
    return AdmissionSettings(
        probability=study.probability and _part(study.probability, ProbabilityColumns),
        nonprobability=study.nonprobability and _part(study.nonprobability, NonprobabilityColumns),
        reference=study.reference and _part(study.reference, ReferenceColumns),
        covariates=study.covariates,
        outcomes=study.outcomes,
        prepare=study.prepare,
        screen=study.screen,
        nonresponse=study.nonresponse,
        groups=study.estimates.by,
        areas=study.areas and _part(study.areas, AreaColumns),
        questions=study.questions,
        targets=targets
        if isinstance(targets.targets, dict)
        else targets.model_copy(update={"targets": None}),
    )


def _part(section: Settings, part: type[Part]) -> Part:
    """The keys of a section that one stage may see."""
    return cast(Part, part.model_construct(**{key: getattr(section, key) for key in part.model_fields}))
