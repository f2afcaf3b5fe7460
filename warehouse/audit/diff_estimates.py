"""How the estimates changed, and whether by more than chance."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from svyblend.core.mirrors import mirrors

KEYS = ("outcome", "level", "by", "group")


class EstimateRow(NamedTuple):
    estimate: float | None
    se: float | None
    probability_estimate: float | None


Estimates = Mapping[tuple, EstimateRow]
Test = tuple[float, float]
"""A change's standard error and degrees of freedom."""


def estimate_changes(
    old: Estimates,
    new: Estimates,
    freedom: tuple[float, float] | None,
    paired: Mapping[tuple, Test] | None = None,
) -> dict[str, Any]:
    """The largest first, the whole population's before the groups'.

    `freedom` is each side's degrees of freedom, or None if nothing is to be tested. `paired` has the changes' errors
    from both sides' replicates; a change that it lacks is tested as if the sides were independent.
    """
    changes, mirrored = [], mirrors(key[:2] for key in new)
    for key in (key for key in old if key in new and old[key][:2] != new[key][:2]):
        before, after = old[key], new[key]
        numbers = {
            "before": before.estimate,
            "after": after.estimate,
            "change": _less(after.estimate, before.estimate),
            "probability_change": _less(after.probability_estimate, before.probability_estimate),
            "se_before": before.se,
            "se_after": after.se,
        }
        test = (paired or {}).get(key) or _welch(before, after, freedom)
        changes.append(
            _named(key) | numbers | _tested(numbers["change"], test) | {"mirror": key[:2] in mirrored}
        )
    changes.sort(
        key=lambda row: (
            row["by"] is not None,
            -abs(row["change"] or 0) / (row["se_change"] or row["se_before"] or 1),
        )
    )
    return {
        "compared": len(old.keys() & new.keys()),
        "added": [_named(key) for key in new if key not in old],
        "removed": [_named(key) for key in old if key not in new],
        "tested": freedom is not None,
        "paired": bool(paired),
        "changes": changes,
    }


def _named(key: tuple) -> dict[str, Any]:
    return dict(zip(KEYS, key, strict=True))


def _less(after: float | None, before: float | None) -> float | None:
    return None if before is None or after is None else after - before


def _welch(before: EstimateRow, after: EstimateRow, freedom: tuple[float, float] | None) -> Test | None:
    if freedom is None or not (before.se and after.se):
        return None
    se = math.hypot(before.se, after.se)
    return se, 1 / ((before.se / se) ** 4 / freedom[0] + (after.se / se) ** 4 / freedom[1])


def _tested(change: float | None, test: Test | None) -> dict[str, Any]:
    if change is None or test is None or not test[0] > 0:
        return {"se_change": None, "p_value": None}
    from scipy.special import stdtr  # Slow to import, and most differences need no test.

    return {"se_change": test[0], "p_value": float(2 * stdtr(test[1], -abs(change) / test[0]))}
