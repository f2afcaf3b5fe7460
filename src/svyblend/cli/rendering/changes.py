"""The changes in the estimates, as a person reads them."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from svyblend.cli.output import print_table, say
from svyblend.report.formats import counted, digits_for, fixed, p_value, series

MAX_CHANGES = 15


def print_estimate_changes(estimates: Mapping[str, Any], shared_ids: int) -> None:
    changes = estimates["changes"]
    say("\nEstimates", "bold")
    say(f"{len(changes):,} of {estimates['compared']:,} changed in value or standard error.")
    for how in ("added", "removed"):
        if rows := estimates[how]:
            say(f"{len(rows):,} {how}, for {series(dict.fromkeys(row['outcome'] for row in rows))}.")
    rows = [row for row in changes if not row["mirror"]]
    overall, groups = ([row for row in rows if (row["by"] is None) == whole] for whole in (True, False))
    test = ["SE", "p"] if estimates["tested"] else []
    if overall:
        _print_largest(overall, ["Outcome", "Before", "After", "Change", *test, "P only"], "Overall", left=1)
        say("Shares are percentages. P only is the change in the probability sample alone.")
    if groups:
        _print_largest(groups, ["Outcome", "Group", "Change", *test], "In groups", left=2)
    if estimates["tested"]:
        _print_chance([row for row in overall if row["p_value"] is not None])
        _print_pairing(estimates["paired"], shared_ids)
    elif rows:
        say("No change is tested against chance: that takes two new samples, and standard errors.")


def _change_name(row: Mapping[str, Any]) -> str:
    return ": ".join(filter(None, [row["outcome"], row["level"]]))


def _change_cells(row: Mapping[str, Any]) -> dict[str, str]:
    scale, digits = (
        (100, 1)
        if row["level"]
        else (1, digits_for(row["se_after"], 2) if row["se_after"] else digits_for(row["after"], 4))
    )

    def number(key: str, sign: str = "") -> str:
        return fixed(None if row[key] is None else scale * row[key], digits, sign)

    return {
        "Outcome": _change_name(row),
        "Group": f"{row['by']}: {row['group']}",
        "Before": number("before"),
        "After": number("after"),
        "Change": number("change", "+"),
        "SE": number("se_change"),
        "p": p_value(row["p_value"]),
        "P only": number("probability_change", "+"),
    }


def _print_largest(rows: Sequence[Mapping[str, Any]], titles: list[str], title: str, left: int) -> None:
    cells = map(_change_cells, rows[:MAX_CHANGES])
    print_table(titles, ([row[name] for name in titles] for row in cells), title=title, left=left)
    if len(rows) > MAX_CHANGES:
        say(f"These are the largest of {len(rows):,}; --json lists all.")


def _print_chance(overall: Sequence[Mapping[str, Any]]) -> None:
    """By Holm's method, since a tracker looks at many estimates at once."""
    from svyblend.methods.multiple_tests import rejected  # NumPy would slow every command's start.

    ranked = sorted(overall, key=lambda row: row["p_value"])
    beyond = compress(ranked, rejected([row["p_value"] for row in ranked]))
    names = series(map(_change_name, beyond)) or "none"
    say(f"\nBeyond chance at 5%, allowing for {counted(len(overall), 'overall estimate')}: {names}.", "bold")


def _print_pairing(paired: bool, shared_ids: int) -> None:
    if paired:
        return say("The tests allow for respondents and PSUs that are in both waves under the same ids.")
    say("The tests take the two waves as independent.")
    if shared_ids:
        say(
            f"Both have {counted(shared_ids, 'id')}. If those are the same people, real changes may be missed."
        )
