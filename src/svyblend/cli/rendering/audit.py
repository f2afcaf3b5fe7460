"""The audit trail as a person reads it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from svyblend.cli.output import plain, print_table, say
from svyblend.cli.rendering.changes import print_estimate_changes
from svyblend.report import formats
from svyblend.report.formats import count, counted, digits_for, fixed, percent, series
from svyblend.warehouse.runs.finding import Run

MAX_LINES = 20


def print_run(run: Run) -> None:
    manifest = run.manifest
    say(f"Run {run.id}: {manifest.status}", "bold")
    facts = {
        "Study": f"{manifest.study_name} (method {manifest.method}, seed {manifest.study['study']['seed']})",
        "File": manifest.study_file,
        "By": f"{manifest.user} on {manifest.host}",
        "Started": manifest.started,
        "Finished": manifest.finished,
        "Scheduled": manifest.scheduled,
        "Resumes": manifest.resumed_from,
        "Folder": run.directory,
        "Versions": ", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
        "Checks": ", ".join(
            f"{number} {status}" for status, number in manifest.check_counts.items() if number
        ),
    }
    for name, value in facts.items():
        if value:
            say(f"{name:<10}{value}")
    for check in manifest.checks:
        if check["status"] != "passed":
            say(f"  {check['status']}: {check['message']}", "yellow")
    for problem in manifest.problems:
        say(f"  {problem}", "red")
    stages = [
        (
            stage.name,
            stage.status,
            f"from {stage.origin}"
            if stage.status == "reused"
            else "; ".join(r["detail"] for r in stage.reasons),
            fixed(stage.seconds),
        )
        for stage in manifest.stages
    ]
    print_table(["Stage", "Status", "Why", "Seconds"], stages, title="Stages", left=3)
    inputs = {file["path"]: file["sha256"] for file in manifest.inputs.values()}
    for title, hashes in (("Inputs", inputs), ("Outputs", manifest.outputs)):
        if hashes:
            say(f"\n{title}, by SHA-256", "bold")
        for name, digest in hashes.items():
            say(f"{digest}  {name}")


def _precise(value: float | None) -> str:
    return fixed(value, digits_for(value, 6))


def print_trace(trace: Mapping[str, Any]) -> None:
    rows = [
        (
            step["title"],
            "" if step["step"] == "base" else f"× {_precise(step['factor'])}",
            _precise(step["weight"]),
        )
        for step in trace["steps"]
    ]
    print_table(
        ["Step", "Factor", "Weight"], rows, title=f"Respondent {trace['id']} of the {trace['source']} sample"
    )
    if "excluded" in trace:
        say(f"It has no weight. {trace['reason']}.")
        return
    say(
        f"This is {fixed(trace['times_mean'])} times the mean weight and {percent(trace['population_share'], 3)} "
        f"of the population; it ranks {count(trace['rank'])} of {count(trace['respondents'])}."
    )
    for donor in trace.get("donors", [])[:MAX_LINES]:
        say(
            f"Donor {donor['donor_id']}: raked weight {_precise(donor['raked_weight'])}, shared among "
            f"{counted(donor['recipients'], 'recipient')}; distance {fixed(donor['distance'], 4)}"
            + (f"; one of {donor['ties']:,} equally near." if donor["ties"] > 1 else ".")
        )
    if recipients := trace.get("recipient_count"):
        shown = ", ".join(trace["recipients"]) + (", ..." if recipients > len(trace["recipients"]) else ".")
        say(f"Donor to {counted(recipients, 'opt-in respondent')}: {shown}")
    elif recipients == 0:
        say("Donor to nobody.")
    if trace.get("uncovered"):
        say("No opt-in respondent is near this one.")
    if "propensity" in trace:
        say(f"Fitted chance of being in the opt-in sample: {fixed(trace['propensity'], 4)}")
    for title in ("design", "margins", "covariates"):
        answers = [f"{name} = {formats.plain(value)}" for name, value in trace[title].items()]
        if answers:
            say(f"{title.capitalize()}: {series(answers, MAX_LINES)}")


def print_changes(changes: Mapping[str, Any]) -> None:
    say(f"From {changes['before']} to {changes['after']}", "bold")
    say("\nData", "bold")
    for change in changes["data"]:
        say(f"{change['input']}: {_data_change(change)}")
    for title in ("settings", "versions"):
        say(f"\n{title.capitalize()}", "bold")
        for change in changes[title]:
            before, after = (_setting(change["key"], change[key]) for key in ("before", "after"))
            say(f"{change['key']}: {before} -> {after}")
        if not changes[title]:
            say("The same.")
    if changes["weights"] is None:
        say("\nWeights and estimates cannot be compared, because a run is not complete.")
        return
    say("\nWeights", "bold")
    for sample in changes["weights"]:
        say(f"{sample['source']}: {_weight_change(sample)}")
    shared_ids = sum(sample["rows_after"] - sample["added"] for sample in changes["weights"])
    print_estimate_changes(changes["estimates"], shared_ids)


def _setting(key: str, value: Any) -> str:
    if key == "tracker.history" and value:
        return ", ".join(f"{wave['release']} ({wave['seal'][:8]})" for wave in value)
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _data_change(change: Mapping[str, Any]) -> str:
    if not change["changed"]:
        return "the same file."
    if "rows_before" not in change:
        return (
            "removed." if not change["sha256_after"] else "changed." if change["sha256_before"] else "added."
        )
    parts = [f"changed; {change['rows_before']:,} -> {change['rows_after']:,} rows"]
    parts += [
        f"columns {how}: {series(names)}"
        for how in ("added", "removed")
        if (names := change[f"columns_{how}"])
    ]
    if cells := change.get("cells_changed"):
        parts.append(
            f"cells changed for the same id: {series(f'{name} ({n:,})' for name, n in cells.items())}"
        )
    return "; ".join(parts) + "."


def _weight_change(sample: Mapping[str, Any]) -> str:
    kinds = ("changed", "added", "removed", "newly_excluded", "no_longer_excluded")
    parts = [f"{sample[how]:,} {how.replace('_', ' ')}" for how in kinds if sample[how]]
    if not parts:
        return "the same."
    text = f"{', '.join(parts)}; total {count(sample['total_before'])} -> {count(sample['total_after'])}"
    if sample["changed"]:
        size = formats.plain(sample["largest_change"])
        text += f"; the largest change is {size}, for id {sample['largest_change_id']}"
    return text + "."


def print_rows(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A query's rows at full width, since a fitted table would break a wide one's numbers across lines."""
    lines = [[plain("NULL" if cell is None else cell).plain for cell in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        say("  ".join(map(set_cell_size, line, widths)).rstrip(), "" if number else "bold")
