"""One respondent's weight, factor by factor."""

from collections.abc import Collection
from typing import Any

from duckdb import DuckDBPyConnection

from svyblend.core.adjustments import BASE, FORMAT_1_LEDGER, Adjustment
from svyblend.core.tables import PROBABILITY, ROW_KEY
from svyblend.errors import InputError, Problem
from svyblend.warehouse.audit.sql import connected, literal, records
from svyblend.warehouse.runs.finding import Run

MAX_RECIPIENTS = 20


def trace_respondent(run: Run, respondent: str, source: str | None = None) -> list[dict[str, Any]]:
    """One trace for each sample that has this id. The product of a trace's factors is its weight."""
    names = run.manifest.table_hashes
    if "weights" not in names:
        message = f"Run {run.id} has no weights ({run.manifest.status})."
        raise InputError(Problem("run-unfinished", message, "Choose another from `svyblend runs`."))
    with connected(run) as connection:
        # Where each file numbers its own rows, the id 17 stands as alder:17 and birch:17.
        prefixed = f" OR ends_with(id, {literal(f':{respondent}')})" if "raw_files" in names else ""
        traces = [
            build(connection, names, row)
            for table, build in (("weights", _trace), ("exclusions", _exclusion))
            if table in names
            for row in records(connection, f"FROM {table} WHERE id = {literal(respondent)}{prefixed}")
            if source in (None, row["source"])
        ]
    if not traces:
        message = (
            f"Run {run.id} has no respondent with that id{f' in the {source} sample' if source else ''}."
        )
        hint = "Give the id as the data file has it."
        if (run.manifest.study.get("probability") or {}).get("bad_weights") == "drop":
            hint += " A row whose base weight is empty, zero or negative was dropped, by bad_weights."
        raise InputError(Problem("id-unknown", message, hint))
    return traces


def _exclusion(
    connection: DuckDBPyConnection, tables: Collection[str], row: dict[str, Any]
) -> dict[str, Any]:
    base = row["base_weight"]
    steps = [{"step": BASE.step, "title": BASE.title, "factor": base, "weight": base}] if base else []
    steps.append({"step": "exclusion", "title": "Exclusion", "factor": 0.0, "weight": 0.0})
    own = {key: row[key] for key in ("source", "id", "base_weight")}
    return own | {"weight": 0.0, "steps": steps, "excluded": row["rule"], "reason": row["reason"]}


def _trace(connection: DuckDBPyConnection, tables: Collection[str], row: dict[str, Any]) -> dict[str, Any]:
    def own(table: str) -> dict[str, Any]:
        key = f"source = {literal(row['source'])} AND id = {literal(row['id'])}"
        found = records(connection, f"FROM {table} WHERE {key}") if table in tables else []
        return {name: value for each in found for name, value in each.items() if name not in ROW_KEY}

    stored = records(connection, "FROM ledger") if "ledger" in tables else []
    steps, before = [], 1.0
    for step in [Adjustment(**entry) for entry in stored] or FORMAT_1_LEDGER:
        if step.source == row["source"]:
            weight = own(step.table_name)[step.column_name]
            factor = weight / before if before else None
            steps.append({"step": step.step, "title": step.title, "factor": factor, "weight": weight})
            before = weight
    [place] = records(
        connection,
        f"SELECT count(*) FILTER (weight > {literal(row['weight'])}::DOUBLE) + 1 AS rank, count(*) AS rows, "
        "fsum(weight) AS total FROM weights",
    )
    trace = row | {
        "steps": steps,
        "rank": place["rank"],
        "respondents": place["rows"],
        "times_mean": row["weight"] * place["rows"] / place["total"],
        "population_share": row["weight"] / place["total"],
        "design": {key: value for key, value in own("respondents").items() if key != "base_weight" and value},
        "covariates": own("covariates"),
        "margins": own("margins"),
        **own("propensities"),
        **own("coverage"),
    }
    if "matches" in tables:
        trace |= (_recipients if row["source"] == PROBABILITY else _donors)(connection, row["id"])
    return trace


def _donors(connection: DuckDBPyConnection, respondent: str) -> dict[str, Any]:
    donors = records(
        connection,
        f"""SELECT m.donor_id, m.distance, m.ties, m.share, w.base_weight, w.raked_weight,
                (SELECT count(*) FROM matches WHERE donor_id = m.donor_id) AS recipients
            FROM matches m JOIN weights w ON w.source = '{PROBABILITY}' AND w.id = m.donor_id
            WHERE m.id = {literal(respondent)} ORDER BY m.donor_id""",
    )
    return {"donors": donors}


def _recipients(connection: DuckDBPyConnection, respondent: str) -> dict[str, Any]:
    rows = records(connection, f"SELECT id FROM matches WHERE donor_id = {literal(respondent)} ORDER BY id")
    return {"recipient_count": len(rows), "recipients": [row["id"] for row in rows[:MAX_RECIPIENTS]]}
