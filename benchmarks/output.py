"""Results as lines while they finish, as Markdown tables at the end, and as JSON."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import joblib
import psutil

from benchmarks.bench import Bench
from benchmarks.results import Cost, Result

HEADINGS = ("Row", "Job", "Ours", "MB (main)", "Peer", "Its time", "Its MB", "Ratio", "Target", "Status")


def facts(bench: Bench) -> dict[str, object]:
    return {
        "svyblend": version("svyblend"),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "cores": joblib.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "load_at_start": round(psutil.getloadavg()[0], 2),
        "seed": bench.seed,
        "quick": bench.quick,
    }


def print_line(name: str, result: Result) -> None:
    cells = dict(zip(HEADINGS, _cells(name, result), strict=True))
    figures = [f"{heading}: {cells[heading]}" for heading in HEADINGS[2:-1] if cells[heading]]
    print(f"{name} [{result.status}]", " | ".join(filter(None, [*figures, result.note])), flush=True)


def print_table(title: str, results: dict[str, Result], *, slowest_first: bool) -> None:
    items = list(results.items())
    if slowest_first:
        items.sort(key=lambda item: -item[1].ours.seconds if item[1].ours else float("-inf"))
    lines = [HEADINGS, *(_cells(name, result) for name, result in items)]
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    padded = []
    for heading, *cells in columns:
        width = max(map(len, [heading, *cells]))
        padded.append([cell.ljust(width) for cell in (heading, "-" * width, *cells)])
    print(f"\n## {title}\n", *(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True)), sep="\n")


def write_json(path: Path, facts: dict[str, object], results: dict[str, Result]) -> None:
    rows = [{"row": name, **asdict(result)} for name, result in results.items()]
    path.write_text(json.dumps({**facts, "rows": rows}, indent=1), "utf-8")


def _cells(name: str, result: Result) -> tuple[str, ...]:
    ours, peer = result.ours, result.peer
    return (
        name,
        result.job,
        _time(ours),
        f"{ours.tree_memory / 1e6:,.0f} ({ours.main_memory / 1e6:,.0f})" if ours else "",
        result.peer_name,
        _time(peer),
        f"{peer.tree_memory / 1e6:,.0f}" if peer else "",
        "" if result.ratio is None else f"{result.ratio:,.2f}×",
        result.target,
        result.status,
    )


def _time(cost: Cost | None) -> str:
    if cost is None:
        return ""
    return f"{cost.seconds:,.2f} s" if cost.seconds >= 0.5 else f"{cost.seconds * 1000:.3g} ms"
