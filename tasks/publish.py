"""Writing a run's weights, estimates and report: all of them, or none."""

from pathlib import Path
from typing import Any

from svyblend.core.drafts import removed_if_killed
from svyblend.disclosure.public import PublicTables
from svyblend.report.run import render_run_report
from svyblend.tasks.job import Job
from svyblend.tasks.steps import PUBLISH
from svyblend.warehouse.runs.finding import DRAFTS, WORKBOOK
from svyblend.warehouse.runs.manifest import Manifest
from svyblend.warehouse.runs.outputs import csv_outputs
from svyblend.warehouse.store.csv_files import write_csv
from svyblend.warehouse.store.disk import file_hash, write_atomically


def publish(job: Job) -> None:
    """The files stay drafts until nothing is left to fail but moving them. A failed run loses them again."""
    directory, drafts = job.recorder.directory, job.recorder.directory / DRAFTS
    with job.recording(PUBLISH) as record, removed_if_killed(drafts):
        job.store_checks()
        drafts.mkdir(exist_ok=True)
        _write_outputs(job, PublicTables(job.study, job.tables), drafts)
        job.manifest.outputs = {path.name: file_hash(path) for path in sorted(drafts.iterdir())}
        job.warehouse.checkpoint()
        job.close()
        job.recorder.save()
        with removed_if_killed(*(directory / name for name in job.manifest.outputs)):
            for name in job.manifest.outputs:
                (drafts / name).replace(directory / name)
            drafts.rmdir()
    record.status, job.manifest.status = "computed", "completed"
    job.save(record)


def _write_outputs(job: Job, tables: PublicTables, folder: Path) -> None:
    """Every file written here is hashed and released, and all but the weights are for the public."""
    for name, frame in csv_outputs(tables).items():
        write_csv(frame, folder / name)
    write_atomically(folder / "report.html", render_run_report(job.study, tables, _provenance(job.manifest)))
    if job.study.tables is not None:
        from svyblend.tabulation.book import make_book
        from svyblend.tabulation.page import write_page
        from svyblend.tabulation.workbook import write_workbook

        book = make_book(job.study, tables.private, job.study.tables)
        write_workbook(book, folder / WORKBOOK)
        write_page(book, folder / "tables.html")


def _provenance(manifest: Manifest) -> dict[str, Any]:
    """A report travels, so it names no folder and no machine."""
    facts = {"run": manifest.run_id, "started": manifest.started, "by": manifest.user}
    more = {"scheduled_for": manifest.scheduled, "resumed_from": manifest.resumed_from}
    return {
        **facts,
        **{name: value for name, value in more.items() if value},
        "inputs": [
            {"role": role, "file": Path(entry["path"]).name, "sha256": entry["sha256"]}
            for role, entry in manifest.inputs.items()
        ],
        "stages": [
            {
                "stage": stage.name,
                "status": stage.status,
                "seconds": stage.seconds,
                "computed_in": stage.origin,
            }
            for stage in manifest.stages
            if stage.finished
        ],
        "versions": manifest.versions,
    }
