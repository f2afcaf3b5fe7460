"""The two ways in which a run begins: from a study file, or from an earlier run."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

from svyblend.readers.ingest import study_files, study_inputs
from svyblend.study.schema import Study, load_study
from svyblend.warehouse.runs.finding import Run
from svyblend.warehouse.runs.inputs import on_date
from svyblend.warehouse.runs.recorder import Recorder


def dated_study(study_file: Path, day: date | None) -> Study:
    """The study as a run takes it: with its files' dates filled in and, for a tracker, with its history."""
    study, day = load_study(study_file), day or date.today()
    if not study.tracker:
        return on_date(study, day)
    from svyblend.warehouse.releases.series import with_history

    return with_history(on_date(study, day), study_file, _first_day(study, day))


def _first_day(study: Study, day: date) -> date | None:
    """The first day that names the same samples' files, so that a month's wave has one date whenever it is run."""

    def files(day: date) -> list[Path]:
        return [each.content for each in study_inputs(on_date(study, day)) if each.role in study.samples]

    own, earlier = files(day), (day - timedelta(days) for days in range(1, 368))
    return next((other + timedelta(1) for other in earlier if files(other) != own), None)


def resumption(earlier: Run, **facts: Any) -> Recorder:
    """A new run with the earlier one's study and inputs.

    Inputs that were refused would only be refused again, so those files are read afresh. In a copied folder
    they are the copy's own.
    """
    old = earlier.manifest
    study = load_study(earlier.study)
    stored = old.status != "refused" and old.inputs.keys() == study_files(study).keys()
    inputs = {name: entry | {"path": earlier.relocated(entry["path"])} for name, entry in old.inputs.items()}
    kept = {name: getattr(old, name) for name in ("scheduled", "shared", "force_from", "forced_by")}
    return Recorder(
        earlier.directory.parent,
        study,
        earlier.study_file,
        resumed_from=earlier.id,
        inputs=inputs if stored else {},
        **kept | facts,
    )
