"""How the estimates changed, and whether by more than chance."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

KEYS = ("outcome", "level", "by", "group")


class Estimate(NamedTuple):
    estimate: float | None
    se: float | None
    probability_estimate: float | None


Estimates = Mapping[tuple, Estimate]


def estimate_changes(old: Estimates, new: Estimates, freedom: tuple[float, float] | None) -> dict[str, Any]:
    """The largest first, the whole population's before the groups'.

    `freedom` is each side's degrees of freedom, or None if the sides are not to be taken as independent.
    """
    changes = []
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
        changes.append(_named(key) | numbers | _welch_test(before, after, freedom))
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
        "changes": changes,
    }


def _named(key: tuple) -> dict[str, Any]:
    return dict(zip(KEYS, key, strict=True))


def _less(after: float | None, before: float | None) -> float | None:
    return None if before is None or after is None else after - before


def _welch_test(before: Estimate, after: Estimate, freedom: tuple[float, float] | None) -> dict[str, Any]:
    change = _less(after.estimate, before.estimate)
    if freedom is None or change is None or not (before.se and after.se):
        return {"se_change": None, "p_value": None}
    from scipy.special import stdtr  # Slow to import, and most differences need no test.

    se = math.hypot(before.se, after.se)
    pooled = 1 / ((before.se / se) ** 4 / freedom[0] + (after.se / se) ** 4 / freedom[1])
    return {"se_change": se, "p_value": float(2 * stdtr(pooled, -abs(change) / se))}
