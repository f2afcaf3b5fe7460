"""The one list of stages that the flow, the Python call, each replicate and each trial run."""

from collections.abc import Iterable
from typing import TypeVar, cast

from svyblend.core.settings import Settings
from svyblend.core.stage import ChunkedStage, Outputs, Stage, Tables, WeightingStage
from svyblend.parallel.workers import Workers
from svyblend.stages.composite.adaptive import AdaptiveComposite
from svyblend.stages.composite.effective_size import EffectiveSizeComposite
from svyblend.stages.composite.small_area import SmallAreaComposite
from svyblend.stages.diagnose import Diagnose
from svyblend.stages.estimate.stage import Estimate
from svyblend.stages.outcome_models import OutcomeModels
from svyblend.stages.pseudo_weights.calibrated_kernel import CalibratedKernel
from svyblend.stages.pseudo_weights.inverse import InverseOdds, InverseProbability
from svyblend.stages.pseudo_weights.kernel import Kernel
from svyblend.stages.pseudo_weights.matching import Matching
from svyblend.stages.pseudo_weights.subclasses import Subclasses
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
from svyblend.study.schema import Study
from svyblend.study.stages import RakeSettings

Part = TypeVar("Part", bound=Settings)

KINDS: dict[str, type[WeightingStage]] = {
    "calibrated-kernel": CalibratedKernel,
    "matching": Matching,
    "kernel": Kernel,
    "inverse-odds": InverseOdds,
    "inverse-probability": InverseProbability,
    "subclasses": Subclasses,
    "adaptive": AdaptiveComposite,
    "effective-size": EffectiveSizeComposite,
    "small-area": SmallAreaComposite,
}


def build_recipe(study: Study) -> list[Stage]:
    """The stages between ingest and publish. The first takes the `raw_` tables."""
    seed = study.study.seed
    # Limits under [rake] hold for the delivered weights too, unless [composite] has its own.
    limits = {key: getattr(study.composite, key) or getattr(study.rake, key) for key in ("cap", "floor")}
    rake = Rake(_part(study.rake, RakeSettings), seed)
    pseudo_weights = KINDS[study.pseudo_weights.kind](study.pseudo_weights, seed)
    composite = KINDS[study.composite.kind](study.composite.model_copy(update=limits), seed)
    stages: list[Stage] = [Validate(_validate_settings(study), seed), rake, Select(study.select, seed)]
    if "predictions" in pseudo_weights.inputs + composite.inputs:
        stages.append(OutcomeModels(Settings(), seed))
    stages += [pseudo_weights, composite]
    if study.variance.replicates:
        stages.append(Replicates(study.variance, [rake, pseudo_weights, composite], seed))
    return [*stages, Diagnose(Settings(), seed), Estimate(study.estimates, seed)]


def run_stages(stages: Iterable[Stage], given: Tables, workers: Workers) -> Outputs:
    """The given tables and all that the stages add, in memory."""
    tables = dict(given)
    for stage in stages:
        tables |= (plan := stage.run(tables))
        if isinstance(stage, ChunkedStage):
            for _, outputs in sorted(stage.run_chunks(tables, stage.chunks(plan), workers)):
                tables |= outputs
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
