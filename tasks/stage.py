"""Doing any stage: reuse it or compute it, store it, and check it."""

from contextlib import closing
from dataclasses import asdict

from svyblend.core.stage import ChunkedStage, Outputs, Stage
from svyblend.core.tables import ROW_KEY, definition
from svyblend.errors import raise_problems
from svyblend.stages.validate.stage import Validate
from svyblend.tasks.job import Job
from svyblend.tasks.steps import Ingest, lookup_for, publishing_problems
from svyblend.warehouse.runs.fingerprint import Reason
from svyblend.warehouse.runs.history import Lookup
from svyblend.warehouse.runs.inputs import drop_copies
from svyblend.warehouse.runs.manifest import StageRecord

MAX_SMALL_CELLS = 250_000
"""A table of this size stays in memory, where it takes little room and need not be read again."""


def do_stage(job: Job, stage: Stage) -> None:
    manifest = job.manifest
    with job.recording(stage.name) as record:
        earlier = {
            name: digest for name, digest in manifest.table_hashes.items() if name not in record.tables
        }
        since = manifest.forced_by if stage.name in job.forced else None
        lookup = lookup_for(
            stage, manifest.inputs, earlier, since=since or "", resumed=bool(manifest.resumed_from)
        )
        decision = job.history.decide(lookup)
        if source := decision.source:
            record.fingerprint, record.parts, record.origin = source.fingerprint, source.parts, source.origin
        else:
            record.fingerprint, record.parts = lookup.fingerprint.digest, asdict(lookup.fingerprint)
            record.reasons = [reason._asdict() for reason in decision.reasons]
        made = decision.tables or stage.run(job.tables)
        record.tables |= job.warehouse.write(stage.name, made)
        job.tables.kept |= made
        job.inspection.inspect(made, job.tables)
        if isinstance(stage, ChunkedStage):
            job.inspection.enforce(thresholds=False)
            _do_chunks(job, stage, lookup, record, stage.chunks(made))
        job.inspection.enforce(thresholds=not job.trial)
        if isinstance(stage, Validate) and not job.trial:
            raise_problems(publishing_problems(job.study, job.tables))
    record.status = "computed" if record.reasons else "reused"
    job.save(record)
    if isinstance(stage, Ingest):
        drop_copies(job.recorder.directory)
    _forget_spent_tables(job, stage)


def _do_chunks(job: Job, stage: ChunkedStage, lookup: Lookup, record: StageRecord, chunks: list[str]) -> None:
    """Each chunk is stored as it comes, and only a small one is kept in memory."""

    def store(chunk: str, made: Outputs) -> None:
        record.tables |= job.warehouse.write(stage.name, made)
        record.chunks[chunk] = list(made)
        job.inspection.note_chunk(made, job.tables)
        job.save(record)
        job.tables.kept |= {name: frame for name, frame in made.items() if frame.size <= MAX_SMALL_CELLS}
        made.clear()

    def missing() -> list[str]:
        return [chunk for chunk in chunks if chunk not in record.chunks]

    record.planned_chunks = len(chunks)
    for chunk, made in job.history.stored_chunks(lookup, missing()):
        record.reused_chunks.append(chunk)
        store(chunk, made)
    if missing():
        reason = Reason.missing_chunks(len(missing()), len(chunks))
        record.reasons, record.origin = record.reasons or [reason._asdict()], job.manifest.run_id
        # Closing ends the workers at once if storing fails.
        with closing(each for each in stage.run_chunks(job.tables, missing(), job.workers)) as results:
            for chunk, made in results:
                store(chunk, made)
    job.inspection.inspect_chunks()
    families: dict[str, list[str]] = {}
    for chunk in chunks:
        for name in record.chunks[chunk]:
            families.setdefault(name.removesuffix(f"_{chunk}"), []).append(name)
    for view, names in families.items():
        job.warehouse.join_chunks(view, names, ROW_KEY)


def _forget_spent_tables(job: Job, done: Stage) -> None:
    """Large tables of records that no later stage reads leave memory. The warehouse still has them."""
    kept = job.tables.kept
    wanted = {name for stage in job.stages[job.stages.index(done) + 1 :] for name in stage.input_names(kept)}
    for name in kept.keys() - wanted:
        if (known := definition(name)) and known.holds_records and kept[name].size > MAX_SMALL_CELLS:
            del kept[name]
