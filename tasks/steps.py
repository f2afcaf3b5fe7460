"""The stages of a run, from ingest on, and their fingerprints."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.errors import InputError, Problem, suggest
from svyblend.readers.ingest import how_to_read, ingest, study_inputs
from svyblend.recipe import build_recipe
from svyblend.study.schema import Study
from svyblend.warehouse.releases.series import released_history
from svyblend.warehouse.runs.fingerprint import NUMERICAL_LIBRARIES, Fingerprint, installed_versions
from svyblend.warehouse.runs.history import Lookup
from svyblend.warehouse.runs.inputs import Inputs, input_hashes, with_files
from svyblend.warehouse.runs.source import source_hash

PUBLISH = "publish"


class IngestSettings(Settings):
    """File names are left out, so that the same bytes under a new name are not read again."""

    files: dict[str, dict[str, Any]]
    """For each input: its label, its format and how to read it."""
    history: list[str] | None
    """A tracker's earlier waves, by their seals."""
    groups: list[str] | None
    """Those that a wave released without a tracker is measured in."""


class Ingest(Stage[IngestSettings]):
    """Its inputs are files. `locate` gives the ones to read in place of those that the study names."""

    name = "ingest"
    inputs = ()
    quick = True

    def __init__(self, study: Study, locate: Callable[[], Mapping[str, Path]]) -> None:
        files = {
            file.name: {
                "label": file.label,
                "format": file.content.suffix.lower(),
                **how_to_read(study, file),
            }
            for file in study_inputs(study)
        }
        history = [wave.seal for wave in study.tracker.history or ()] if study.tracker else None
        groups = getattr(study.composite, "groups", None) if study.tracker else None
        super().__init__(IngestSettings(files=files, history=history, groups=groups), study_seed=0)
        self._study, self._locate = study, locate

    def compute(self, tables: Tables) -> Outputs:
        study = with_files(self._study, self._locate())
        return ingest(study) | (released_history(study) if study.tracker else {})


def stages_of(study: Study, locate: Callable[[], Mapping[str, Path]] = dict) -> list[Stage]:
    return [Ingest(study, locate), *build_recipe(study)]


def publishing_problems(study: Study, validated: Tables) -> Sequence[Problem]:
    """What would stop `publish`, known before any weighting."""
    if study.tables is None:
        return ()
    from svyblend.tabulation.book import table_problems

    return table_problems(study, validated)


def forced_stages(study: Study, force_from: str | None) -> list[str]:
    """The named stage and all after it."""
    if force_from is None:
        return []
    names = [*(stage.name for stage in stages_of(study)), PUBLISH]
    if (name := force_from.replace("-", "_")) not in names:
        raise InputError(Problem("stage-unknown", f"This study has no stage {name!r}.", suggest(name, names)))
    return names[names.index(name) :]


def lookup_for(
    stage: Stage, files: Inputs, hashes: Mapping[str, str], *, since: str = "", resumed: bool = False
) -> Lookup:
    """`hashes` are those of the tables so far."""
    reads_files = isinstance(stage, Ingest)
    inputs = (
        input_hashes(files) if reads_files else {name: hashes[name] for name in stage.input_names(hashes)}
    )
    settings, libraries = stage.settings.model_dump(mode="json"), installed_versions(NUMERICAL_LIBRARIES)
    fingerprint = Fingerprint(settings, inputs, stage.seed, _code_hash(stage), libraries)
    # A resumed run's inputs stand as they were read, whatever has been upgraded since.
    return Lookup(stage.name, fingerprint, since, ("code", "libraries") if reads_files and resumed else ())


def _code_hash(stage: Stage) -> str:
    """The stage's own code, that of the stages it holds, and the two modules that set every stage up."""
    roots = [type(each).__module__ for each in _with_inner_stages(stage)]
    if isinstance(stage, Ingest):
        roots = [ingest.__module__, with_files.__module__]
        roots += [released_history.__module__] if stage.settings.history else []
    return source_hash(roots, alone=[__name__, build_recipe.__module__])


def _with_inner_stages(stage: Stage) -> Iterator[Stage]:
    yield stage
    for value in vars(stage).values():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, Stage):
                yield from _with_inner_stages(each)
