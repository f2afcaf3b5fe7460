"""The stages of a run, from ingest on, and the question that each puts to the history."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.errors import InputError, Problem, suggest
from svyblend.readers.ingest import ingest, study_files
from svyblend.recipe import build_recipe
from svyblend.study.schema import Study
from svyblend.study.stages import RakeSettings
from svyblend.warehouse.runs.fingerprint import Fingerprint
from svyblend.warehouse.runs.history import Question
from svyblend.warehouse.runs.inputs import Inputs, input_hashes, with_files

PUBLISH = "publish"


class IngestSettings(Settings):
    """File names are left out, so that the same bytes under a new name are not read again."""

    probability: dict[str, Any]
    nonprobability: dict[str, Any]
    targets: dict[str, Any]
    formats: dict[str, str]
    variables: list[str]
    """Their names help to find each file's header."""


class Ingest(Stage[IngestSettings]):
    """Its inputs are files. `locate` gives the ones to read in place of those that the study names."""

    name = "ingest"
    inputs = ()

    def __init__(self, study: Study, locate: Callable[[], Mapping[str, Path]]) -> None:
        settings = IngestSettings(
            probability=study.probability.model_dump(mode="json", exclude={"file"}),
            nonprobability=study.nonprobability.model_dump(mode="json", exclude={"file"}),
            targets=study.rake.model_dump(mode="json", exclude={"targets", *RakeSettings.model_fields}),
            formats={role: path.suffix.lower() for role, path in study_files(study).items()},
            variables=sorted({*study.covariates, *study.outcomes}),
        )
        super().__init__(settings, study_seed=0)
        self._study, self._locate = study, locate

    def compute(self, tables: Tables) -> Outputs:
        return ingest(with_files(self._study, self._locate()))


def stages_of(study: Study, locate: Callable[[], Mapping[str, Path]] = dict) -> list[Stage]:
    return [Ingest(study, locate), *build_recipe(study)]


def forced_stages(study: Study, force_from: str | None) -> list[str]:
    """The named stage and all after it."""
    if force_from is None:
        return []
    names = [*(stage.name for stage in stages_of(study)), PUBLISH]
    if (name := force_from.replace("-", "_")) not in names:
        raise InputError(Problem("stage-unknown", f"This study has no stage {name!r}.", suggest(name, names)))
    return names[names.index(name) :]


def question_for(
    stage: Stage, files: Inputs, hashes: Mapping[str, str], *, since: str = "", resumed: bool = False
) -> Question:
    """`hashes` are those of the tables so far."""
    reads_files = isinstance(stage, Ingest)
    inputs = (
        input_hashes(files) if reads_files else {name: hashes[name] for name in stage.input_names(hashes)}
    )
    fingerprint = Fingerprint.of(stage.settings.model_dump(mode="json"), inputs, stage.seed)
    # A resumed run's inputs stand as they were read, whatever has been upgraded since.
    return Question(stage.name, fingerprint, since, ("code", "libraries") if reads_files and resumed else ())
