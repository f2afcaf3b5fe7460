"""A run's summary for Prefect's UI. Answers and levels stay out of it, so it has no estimates."""

import re

from svyblend.errors import SvyblendError
from svyblend.tasks.failures import for_prefect
from svyblend.warehouse.runs.finding import Run


def _text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#!])", r"\\\1", " ".join(str(value).split()))


def run_summary(run: Run, failure: SvyblendError | None) -> str:
    manifest = run.manifest
    counts = ", ".join(f"{count} {status}" for status, count in manifest.check_counts.items())
    notes = [for_prefect(failure, run.id)] if failure else []
    for check in manifest.checks:
        if check["status"] != "passed":
            value = "" if check["value"] is None else f" at {check['value']:.3g}"
            notes.append(f"{check['check']}: {check['status']}{value}")
    lines = [
        f"## {_text(manifest.study_name)}: {manifest.status}",
        "",
        f"Run {run.id}, by the method {manifest.method}, is in {_text(run.directory)}.",
        *(["", f"Checks: {counts}."] if counts else []),
        "",
        *(f"- {_text(line)}" for line in notes),
        "",
        "| Stage | Status | Seconds | Why |",
        "|---|---|---:|---|",
    ]
    for stage in manifest.stages:
        why = ", ".join(dict.fromkeys(reason["name"] for reason in stage.reasons))
        origin = f"from {stage.origin}" if stage.status == "reused" else ""
        lines.append(f"| {_text(stage.name)} | {stage.status} | {stage.seconds:.1f} | {why or origin} |")
    return "\n".join(lines)
