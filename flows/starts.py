"""The two ways in which a run begins: from a study file, or from an earlier run."""

from datetime import date
from pathlib import Path
from typing import Any

from svyblend.readers.ingest import study_files
from svyblend.study.schema import Study, load_study
from svyblend.warehouse.runs.finding import Run
from svyblend.warehouse.runs.inputs import on_date
from svyblend.warehouse.runs.recorder import Recorder


def dated_study(study_file: Path, day: date | None) -> Study:
    return on_date(load_study(study_file), day or date.today())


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
