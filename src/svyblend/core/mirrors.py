"""Of a question's two answers the first only mirrors the second, so summaries leave it out."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Answer = tuple[str, Hashable]
"""An outcome and a level."""


def mirrors(answers: Iterable[Answer]) -> set[Answer]:
    levels: dict[str, dict[Hashable, None]] = {}
    for outcome, level in answers:
        levels.setdefault(outcome, {})[level] = None
    return {(outcome, next(iter(own))) for outcome, own in levels.items() if len(own) == 2}


def without_mirrors(rows: "pd.DataFrame") -> "pd.DataFrame":
    answers = list(zip(rows["outcome"], rows["level"].to_numpy(object, na_value=None), strict=True))
    left_out = mirrors(answers)
    return rows.loc[[answer not in left_out for answer in answers]]
