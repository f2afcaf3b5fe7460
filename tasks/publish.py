"""Writing a run's weights, estimates and report: all three, or none."""

from pathlib import Path
from typing import Any

from svyblend.disclosure.public import PublicTables
from svyblend.report.run import render_run_report
from svyblend.tasks.job import Job
from svyblend.tasks.steps import PUBLISH
from svyblend.warehouse.runs.finding import DRAFTS, PUBLISHED
from svyblend.warehouse.runs.manifest import Manifest
from svyblend.warehouse.store.csv_files import write_csv
from svyblend.warehouse.store.disk import file_hash, write_atomically


def publish(job: Job) -> None:
    """The files stay drafts until nothing is left to fail but moving them. A failed run loses them again."""
    directory = job.recorder.directory
    with job.recording(PUBLISH) as record:
        job.store_checks()
        (drafts := directory / DRAFTS).mkdir(exist_ok=True)
        write_csv(job.tables["weights"], drafts / "weights.csv")
        public = PublicTables(job.study, job.tables)
        write_csv(public["estimates"], drafts / "estimates.csv")
        write_atomically(
            drafts / "report.html", render_run_report(job.study, public, _provenance(job.manifest))
        )
        job.manifest.outputs = {name: file_hash(drafts / name) for name in PUBLISHED}
        job.warehouse.checkpoint()
        job.close()
        for name in PUBLISHED:
            (drafts / name).replace(directory / name)
        drafts.rmdir()
    record.status, job.manifest.status = "computed", "completed"
    job.save(record)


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
