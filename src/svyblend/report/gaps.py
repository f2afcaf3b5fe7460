"""The gaps between the samples, and those that are too large for chance."""

import pandas as pd
from scipy.special import ndtr

from svyblend.core.stage import Tables
from svyblend.methods.multiple_tests import rejected

CLEAR_GAP = 3
"""In standard errors."""


def ranked_gaps(tables: Tables) -> pd.DataFrame:
    """The clearest first."""
    return tables["outcome_shares"].sort_values("z", key=abs, ascending=False, kind="stable")


def clear_gaps(gaps: pd.DataFrame) -> pd.DataFrame:
    """A long questionnaire has gaps of three standard errors by chance, so they must pass Holm's test too."""
    scores = gaps["z"].abs().to_numpy(float)
    return gaps[(scores > CLEAR_GAP) & rejected(2 * ndtr(-scores))]
