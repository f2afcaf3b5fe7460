"""What an interval says about the opt-in sample's bias."""

from collections.abc import Sequence

import numpy as np

from svyblend.analysis.engine import WEIGHTINGS
from svyblend.core.stage import Tables
from svyblend.methods.arrays import Flags, Ints

ALLOWED_FOR, LEFT_OUT = "allowed for", "left out"
BIAS_MARKS = ("none", "protected", ALLOWED_FOR, LEFT_OUT)
"""From the best to the worst."""
BIAS_INPUTS = ("protection", "outcome_shares")


def bias_marks(tables: Tables, names: Sequence[str], samples: Ints, checked: Flags) -> np.ndarray:
    """For questions × columns. `samples` are places in `WEIGHTINGS`, and `checked` marks the cells that hold
    probability respondents, without whom nothing protects a blend."""
    protected, allowed = set(), set()
    if "protection" in tables:
        table = tables["protection"]
        protected, allowed = (
            set(table["variable"][rows].tolist()) for rows in (table["protected"], table["bias_sd"].notna())
        )
    elif "outcome_shares" in tables:
        protected = set(tables["outcome_shares"]["outcome"])
    is_protected, is_allowed = (
        np.array([name in known for name in names])[:, None] for known in (protected, allowed)
    )
    places = np.choose(
        samples.clip(0), [np.where(is_protected & checked, 1, 3), 0, np.where(is_allowed, 2, 3)]
    )
    return np.array(BIAS_MARKS, object)[places]


def joint_bias(tables: Tables, names: Sequence[str], sample: str) -> str:
    """The worst of these questions' marks under one weighting."""
    samples = np.full((len(names), 1), WEIGHTINGS.index(sample))
    return max(bias_marks(tables, names, samples, np.array(True)).ravel(), key=BIAS_MARKS.index)
